add_subdirectory(confinement)
add_subdirectory(log)

memcast_library(command STATIC command_source.cpp failures.cpp launch.cpp measuring.cpp recent_runs.cpp
  script_process.cpp script_variables.cpp seating.cpp warm_start.cpp)
target_link_libraries(memcast_command PUBLIC memcast_search memcast_confinement memcast_script_log)
# For the version that the recorder is built against.
target_include_directories(memcast_command SYSTEM PRIVATE $<TARGET_PROPERTY:LibTorch::cpu,INTERFACE_INCLUDE_DIRECTORIES>)

# What is loaded into the user's process. `memcast` finds it from its own folder.
set(runtime ${PROJECT_BINARY_DIR}/lib/memcast/runtime)
add_custom_target(runtime ALL)

# runtime_library(TARGET FILE SOURCE...). The process may have an older libstdc++ than the build, or none.
function(runtime_library target file)
  add_library(${target} SHARED ${ARGN})
  memcast_configure(${target})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${file} PREFIX "" SUFFIX "" LIBRARY_OUTPUT_DIRECTORY ${runtime} SKIP_BUILD_RPATH ON)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_options(${target} PRIVATE -static-libstdc++ -Wl,--as-needed)
  add_dependencies(runtime ${target})
endfunction()

runtime_library(null_gpu libcuda.so.1
  null_gpu/card.cpp null_gpu/environment.cpp null_gpu/events.cpp null_gpu/lacks.cpp null_gpu/memory.cpp
  null_gpu/no_ops.cpp null_gpu/libraries/cudnn.cpp null_gpu/libraries/cufft.cpp null_gpu/libraries/recurrent.cpp)
target_link_options(null_gpu PRIVATE -Wl,--exclude-libs,ALL)
target_link_libraries(null_gpu PRIVATE ${CMAKE_DL_LIBS})
runtime_library(quick_reads libmemcast_reads.so confinement/quick_reads.cpp)
runtime_library(null_nvml libnvidia-ml.so.1 null_gpu/libraries/nvml.cpp)
foreach(major 12 13)
  runtime_library(null_nvrtc${major} libnvrtc.so.${major} null_gpu/libraries/nvrtc.cpp)
  target_compile_definitions(null_nvrtc${major} PRIVATE CUDA_MAJOR=${major})
endforeach()

runtime_library(recorder libmemcast_recorder.so
  recorder/allocations.cpp recorder/collectives.cpp recorder/interface.cpp recorder/journal.cpp
  recorder/log_writer.cpp recorder/operators.cpp recorder/pace.cpp
  recorder/values/contents.cpp recorder/values/host_weights.cpp recorder/values/kernel_call.cpp
  recorder/values/made_up.cpp recorder/values/traits.cpp recorder/values/value_layer.cpp)
target_include_directories(recorder SYSTEM BEFORE PRIVATE recorder/cuda_names)
target_compile_definitions(recorder PRIVATE C10_CUDA_NO_CMAKE_CONFIGURE_FILE)
target_link_libraries(recorder PRIVATE LibTorch::cpu ${CMAKE_DL_LIBS})

file(GLOB_RECURSE hooks CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/hooks hooks/*.py)
foreach(hook ${hooks})
  configure_file(hooks/${hook} ${runtime}/${hook} COPYONLY)
endforeach()
