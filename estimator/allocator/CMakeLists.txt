memcast_library(allocator STATIC
  block_map.cpp caching_allocator.cpp repetition.cpp replay.cpp settings.cpp)
target_link_libraries(memcast_allocator PUBLIC memcast_recording)
