# Finds Boost's headers, CLI11, fmt and nlohmann/json. With MEMCAST_FETCH_LIBRARIES, it fetches those that are missing.
macro(memcast_find_libraries)
  find_path(Boost_INCLUDE_DIR boost/graph/adjacency_list.hpp ${ARGN})  # conda-forge's headers come with no CMake files.
  find_package(CLI11 2 QUIET ${ARGN})
  find_package(fmt 9 QUIET ${ARGN})
  find_package(nlohmann_json 3.11 QUIET ${ARGN})
endmacro()

if(MEMCAST_FETCH_LIBRARIES)
  set(fetched ${PROJECT_BINARY_DIR}/libraries)
  list(APPEND CMAKE_PREFIX_PATH ${fetched})
  memcast_find_libraries()
  set(signs Boost_INCLUDE_DIR CLI11_FOUND fmt_FOUND nlohmann_json_FOUND)
  set(packages libboost-headers cli11 fmt nlohmann_json)
  set(missing)
  foreach(sign package IN ZIP_LISTS signs packages)
    if(NOT ${sign})
      list(APPEND missing ${package})
    endif()
  endforeach()
  if(missing)
    find_package(Python REQUIRED COMPONENTS Interpreter)
    execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/fetch_libraries.py ${fetched} ${missing}
      RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "These could not be fetched from conda-forge: ${missing}. Install them from your system's "
                          "packages, as docs/install.md shows, and try again.")
    endif()
  endif()
endif()
memcast_find_libraries(REQUIRED)

add_library(boost_headers INTERFACE IMPORTED)
target_include_directories(boost_headers INTERFACE ${Boost_INCLUDE_DIR})

# A wheel must not need a library of the build's. LibTorch may also bring headers of fmt, and no library for them.
set(MEMCAST_FMT fmt::fmt)
if(SKBUILD OR NOT EXISTS ${LibTorch_INCLUDE_DIR}/../lib/libfmt.so)
  set(MEMCAST_FMT fmt::fmt-header-only)
endif()
