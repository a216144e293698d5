# memcast_configure(TARGET) gives a target the project's warnings, and its way of compiling.
function(memcast_configure target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
  # GCC finds these in the standard library's code once it is inlined into LibTorch's.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${MEMCAST_WARNINGS_AS_ERRORS})

  # Most of a file's time goes to the templates in LibTorch's, CLI11's and nlohmann/json's headers, so the files of a
  # folder are compiled together, a dozen at a time. Their private names must differ.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MEMCAST_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "in/${folder}" folder)
    math(EXPR count_${folder} "0${count_${folder}} + 1")
    math(EXPR dozen "(${count_${folder}} - 1) / 12")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}${dozen})
  endforeach()
endfunction()

# memcast_library(FOLDER [STATIC|OBJECT] SOURCE...) makes the current folder the target memcast_FOLDER.
#
# Its headers are reached through a link in the build tree that only its dependents see, so an include that goes
# against the dependency table in docs/architecture.md fails to compile.
function(memcast_library name)
  add_library(memcast_${name} ${ARGN})
  memcast_configure(memcast_${name})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(memcast_${name} PUBLIC $<BUILD_INTERFACE:${root}>)
  target_compile_features(memcast_${name} PUBLIC cxx_std_20)
endfunction()

# memcast_public(TARGET NAME DEVICE) makes a library memcast::NAME, for other programs.
#
# The phantom device and real CUDA cannot share a process, so CMake refuses a program that links both.
function(memcast_public target name device)
  add_library(memcast::${name} ALIAS ${target})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} COMPATIBLE_INTERFACE_STRING MEMCAST_DEVICE INTERFACE_MEMCAST_DEVICE ${device})
endfunction()
