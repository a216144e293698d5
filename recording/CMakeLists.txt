memcast_library(recording STATIC curve.cpp dataflow.cpp lives.cpp recording.cpp stacks.cpp timeline_builder.cpp
  vocabulary.cpp)
target_link_libraries(memcast_recording PUBLIC memcast_job $<BUILD_INTERFACE:boost_headers>)
