memcast_library(support STATIC bytes.cpp files.cpp json.cpp shares.cpp text.cpp)
target_link_libraries(memcast_support PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
