memcast_library(step STATIC
  attribute_watch.cpp call_tracker.cpp checkpointing.cpp curve.cpp device_model.cpp freezing.cpp loss.cpp model_data.cpp optimizer.cpp
  plan.cpp runner.cpp updater.cpp)
target_link_libraries(memcast_step PUBLIC memcast_ir memcast_report)
target_precompile_headers(memcast_step REUSE_FROM memcast_ir)
