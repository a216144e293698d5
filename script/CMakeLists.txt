add_subdirectory(log)
add_subdirectory(recorder)

memcast_library(script STATIC
  card_logs.cpp command_source.cpp failures.cpp launch.cpp measuring.cpp recent_runs.cpp script_process.cpp
  script_variables.cpp warm_start.cpp)
target_link_libraries(memcast_script PUBLIC memcast_search memcast_confinement memcast_script_log)
# For the version that the recorder is built against.
target_include_directories(memcast_script SYSTEM PRIVATE $<TARGET_PROPERTY:LibTorch::cpu,INTERFACE_INCLUDE_DIRECTORIES>)

add_subdirectory(hub)

memcast_runtime_python(${CMAKE_CURRENT_SOURCE_DIR}/hooks *.py)
memcast_runtime_python(${PROJECT_SOURCE_DIR}/python memcast_shared/*.py)
