memcast_library(snapshot STATIC
  error_text.cpp from_prediction.cpp layout.cpp origin.cpp phases.cpp reading.cpp roles.cpp to_profile.cpp to_recording.cpp
  writing.cpp
  pickle/reader.cpp pickle/writer.cpp)
target_link_libraries(memcast_snapshot PUBLIC memcast_search)
