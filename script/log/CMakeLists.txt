memcast_library(script_log STATIC
  cards_in_log.cpp course.cpp folding.cpp leak.cpp log.cpp module_names.cpp nccl_use.cpp
  recording_from_log.cpp requests.cpp script_timeline.cpp statements.cpp)
target_link_libraries(memcast_script_log PUBLIC memcast_analysis)
