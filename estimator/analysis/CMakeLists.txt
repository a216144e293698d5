memcast_library(analysis STATIC
  analyse.cpp card_replay.cpp module_figures.cpp peak_contents.cpp readings.cpp settling.cpp)
target_link_libraries(memcast_analysis PUBLIC memcast_allocator memcast_hardware)
