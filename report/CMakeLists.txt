memcast_library(report STATIC csv.cpp json.cpp profile.cpp table.cpp terminal.cpp)
target_link_libraries(memcast_report PUBLIC memcast_support PRIVATE nlohmann_json::nlohmann_json)
