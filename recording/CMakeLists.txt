memcast_library(recording STATIC curve.cpp dataflow.cpp recording.cpp)
target_link_libraries(memcast_recording PUBLIC memcast_report $<BUILD_INTERFACE:boost_headers>)
