# What is loaded into the user's process. `memcast` finds this folder from its own.
set(MEMCAST_RUNTIME ${PROJECT_BINARY_DIR}/lib/memcast/runtime)
add_custom_target(runtime ALL)

# memcast_runtime_library(TARGET FILE SOURCE...). The process may have an older libstdc++ than the build, or none.
function(memcast_runtime_library target file)
  add_library(${target} SHARED ${ARGN})
  memcast_configure(${target})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${file} PREFIX "" SUFFIX "" LIBRARY_OUTPUT_DIRECTORY ${MEMCAST_RUNTIME} SKIP_BUILD_RPATH ON)
  target_link_options(${target} PRIVATE -static-libstdc++ -Wl,--as-needed)
  add_dependencies(runtime ${target})
endfunction()

# memcast_runtime_python(FOLDER PATTERN) copies those files of the folder, at any depth.
function(memcast_runtime_python folder pattern)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/${pattern})
  foreach(file ${files})
    configure_file(${folder}/${file} ${MEMCAST_RUNTIME}/${file} COPYONLY)
  endforeach()
endfunction()
