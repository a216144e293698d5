add_subdirectory(common)

memcast_library(cli STATIC
  run.cpp
  commands/advise.cpp commands/compare.cpp commands/estimate.cpp commands/fit.cpp commands/gate.cpp commands/gpus.cpp
  commands/inspect.cpp commands/measure.cpp commands/measuring_process.cpp commands/plan.cpp commands/strip.cpp
  options/gate_config.cpp options/job_options.cpp options/outputs.cpp options/stored.cpp options/subject.cpp)
target_link_libraries(memcast_cli PUBLIC memcast_cli_common memcast_hub memcast_estimator memcast_snapshot)
target_compile_definitions(memcast_cli PRIVATE MEMCAST_VERSION="${PROJECT_VERSION}")

add_executable(memcast huge_pages.cpp main.cpp)
memcast_configure(memcast)
target_link_libraries(memcast PRIVATE memcast_cli memcast_estimator)
add_dependencies(memcast runtime)

add_library(memcast_modules MODULE module_main.cpp)
memcast_configure(memcast_modules)
target_link_libraries(memcast_modules PRIVATE memcast_cli memcast_estimator memcast_module)
set_target_properties(memcast_modules PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MEMCAST_RUNTIME})
if(SKBUILD)  # Python has loaded LibTorch by then.
  set_target_properties(memcast_modules PROPERTIES SKIP_BUILD_RPATH ON)
endif()
add_dependencies(memcast memcast_modules)

if(TARGET memcast_validate)
  add_executable(memcast-measure measure_main.cpp)
  memcast_configure(memcast-measure)
  target_link_libraries(memcast-measure PRIVATE memcast_cli_common memcast_validate)
endif()
