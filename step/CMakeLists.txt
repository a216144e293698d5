memcast_library(step STATIC
  call_tracker.cpp checkpointing.cpp device_model.cpp loss.cpp optimizer.cpp plan.cpp program_model.cpp runner.cpp updater.cpp
  model/attribute_watch.cpp model/freezing.cpp model/model_data.cpp)
target_link_libraries(memcast_step PUBLIC memcast_ir memcast_recording)
