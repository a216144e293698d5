memcast_library(analysis STATIC
  analyse.cpp card_replay.cpp copies.cpp keepers.cpp leaks.cpp module_figures.cpp peak_contents.cpp readings.cpp
  settling.cpp
  allocator/block_map.cpp allocator/caching_allocator.cpp allocator/repetition.cpp allocator/replay.cpp
  allocator/settings.cpp
  findings/evidence.cpp findings/findings.cpp findings/kept_results.cpp findings/large_tensors.cpp
  findings/leftovers.cpp findings/unused.cpp findings/weights.cpp)
target_link_libraries(memcast_analysis PUBLIC memcast_hardware memcast_recording)
