memcast_library(analysis STATIC
  analyse.cpp card_replay.cpp leaks.cpp module_figures.cpp peak_contents.cpp readings.cpp settling.cpp
  allocator/block_map.cpp allocator/caching_allocator.cpp allocator/repetition.cpp allocator/replay.cpp
  allocator/settings.cpp)
target_link_libraries(memcast_analysis PUBLIC memcast_hardware memcast_recording)
