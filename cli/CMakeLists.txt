add_subdirectory(common)

memcast_library(cli STATIC
  advise_command.cpp compare_command.cpp estimate_command.cpp fit_command.cpp gate_command.cpp gate_config.cpp
  gpus_command.cpp inspect_command.cpp job_options.cpp measure_command.cpp measuring_process.cpp outputs.cpp run.cpp
  strip_command.cpp)
target_link_libraries(memcast_cli PUBLIC memcast_cli_common memcast_estimator)
target_compile_definitions(memcast_cli PRIVATE MEMCAST_VERSION="${PROJECT_VERSION}")

add_executable(memcast huge_pages.cpp main.cpp)
memcast_configure(memcast)
target_link_libraries(memcast PRIVATE memcast_cli memcast_estimator)

if(TARGET memcast_validate)
  add_executable(memcast-measure measure_main.cpp)
  memcast_configure(memcast-measure)
  target_link_libraries(memcast-measure PRIVATE memcast_cli_common memcast_validate)
endif()
