# memcast_configure(TARGET) gives a target the project's warnings, and its way of compiling.
function(memcast_configure target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
  # GCC finds these in the standard library's code once it is inlined into LibTorch's.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${MEMCAST_WARNINGS_AS_ERRORS})

  # Most of a file's time goes to the templates in LibTorch's, CLI11's and nlohmann/json's headers, so the files of a
  # target are compiled together. Their private names must differ.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MEMCAST_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# memcast_offer_headers(NAME) makes the current folder's headers those of NAME.
#
# They are reached through a link in the build tree that only their users see, so an include that goes against the
# dependency table in docs/architecture.md fails to compile.
function(memcast_offer_headers name)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
endfunction()

# memcast_use_headers(TARGET NAME...) is for a target that links none of their code.
function(memcast_use_headers target)
  list(TRANSFORM ARGN PREPEND ${PROJECT_BINARY_DIR}/include/)
  target_include_directories(${target} PRIVATE ${ARGN})
endfunction()

# memcast_library(NAME STATIC|OBJECT SOURCE...) makes the current folder the target memcast_NAME.
function(memcast_library name kind)
  set(sources ${ARGN})
  if(MEMCAST_OBJECTS_FROM AND EXISTS ${MEMCAST_OBJECTS_FROM}/objects/${name})
    file(READ ${MEMCAST_OBJECTS_FROM}/objects/${name} sources)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${MEMCAST_OBJECTS_FROM}/objects/${name})
  endif()
  add_library(memcast_${name} ${kind} ${sources})
  set_target_properties(memcast_${name} PROPERTIES LINKER_LANGUAGE CXX)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/objects/${name} CONTENT $<TARGET_OBJECTS:memcast_${name}>)
  memcast_configure(memcast_${name})
  memcast_offer_headers(${name})
  target_include_directories(memcast_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include/${name}>)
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
