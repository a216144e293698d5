memcast_library(hardware STATIC
  cards.cpp torch_release.cpp)
target_link_libraries(memcast_hardware PUBLIC memcast_report)
