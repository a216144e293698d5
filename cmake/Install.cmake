# `cmake --install` gives a tree that can be moved, with the components common, estimate and measure.
include(CMakePackageConfigHelpers)
set(config_folder lib/cmake/memcast)

# memcast_install(COMPONENT TARGETS ... HEADERS ...). The headers are the public interface, and all that they include.
function(memcast_install component)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXECUTABLE" "TARGETS;HEADERS")
  install(TARGETS ${arg_TARGETS} EXPORT ${component} COMPONENT ${component}
    ARCHIVE DESTINATION lib/memcast COMPONENT ${component} OBJECTS DESTINATION lib/memcast COMPONENT ${component}
    INCLUDES DESTINATION include include/memcast)
  install(EXPORT ${component} NAMESPACE memcast:: DESTINATION ${config_folder} COMPONENT ${component})
  foreach(header ${arg_HEADERS})
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${header} DESTINATION include/memcast/${folder} COMPONENT ${component})
  endforeach()
  if(arg_EXECUTABLE)
    install(FILES include/memcast/${component}.h DESTINATION include/memcast COMPONENT ${component})
    install(TARGETS ${arg_EXECUTABLE} DESTINATION bin COMPONENT ${component})
    set_target_properties(${arg_EXECUTABLE} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)  # LibTorch stays where it is.
  endif()
endfunction()

memcast_install(common TARGETS memcast_support memcast_job memcast_report memcast_recording memcast_ir memcast_step
  HEADERS job/hub_options.h job/input_request.h job/options.h job/script_options.h job/setup.h job/workload.h
          recording/curve_point.h recording/totals/serving.h recording/stacks.h recording/vocabulary.h
          report/chart.h report/comparison.h report/render.h
          report/profile/finding.h report/profile/profile.h report/profile/profile_file.h
          report/text/style.h report/text/summary.h report/text/table.h
          support/bytes.h support/defaulted.h support/errors.h support/limits.h support/named.h)
memcast_install(estimate EXECUTABLE memcast
  TARGETS memcast_hardware memcast_cudnn memcast_analysis memcast_search memcast_estimator
  HEADERS estimator/advice.h estimator/estimate.h estimator/fit.h estimator/inspect.h analysis/room.h
          hardware/cards.h search/advising.h search/job.h search/sizes/sizing.h
          search/source.h report/search/advice_report.h report/search/fit_report.h)
install(DIRECTORY ${MEMCAST_RUNTIME} DESTINATION lib/memcast USE_SOURCE_PERMISSIONS COMPONENT estimate)
if(TARGET memcast_validate)
  memcast_install(measure TARGETS memcast_validate EXECUTABLE memcast-measure
    HEADERS validate/cuda_device.h validate/measure.h validate/monitors.h)
endif()

configure_file(cmake/memcastConfig.cmake.in memcastConfig.cmake @ONLY)
write_basic_package_version_file(memcastConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/memcastConfig.cmake ${PROJECT_BINARY_DIR}/memcastConfigVersion.cmake cmake/LibTorch.cmake
  DESTINATION ${config_folder} COMPONENT common)
