memcast_library(hub STATIC hub_source.cpp)
target_link_libraries(memcast_hub PUBLIC memcast_script PRIVATE memcast_ir)
