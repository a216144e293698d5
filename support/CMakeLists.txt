memcast_library(support STATIC bytes.cpp files.cpp text.cpp)
target_link_libraries(memcast_support PUBLIC fmt::fmt)
