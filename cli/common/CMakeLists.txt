set(sources command_line.cpp console.cpp options.cpp)

# Where CLI11 comes with its implementation apart, that is compiled once and not in every file.
get_target_property(cli11_folders CLI11::CLI11 INTERFACE_INCLUDE_DIRECTORIES)
get_target_property(cli11_kind CLI11::CLI11 TYPE)
find_path(CLI11_IMPLEMENTATION_DIR App_inl.hpp PATHS ${cli11_folders} PATH_SUFFIXES CLI/impl NO_DEFAULT_PATH)
if(CLI11_IMPLEMENTATION_DIR AND cli11_kind STREQUAL INTERFACE_LIBRARY)
  file(GLOB parts ${CLI11_IMPLEMENTATION_DIR}/*_inl.hpp)
  list(TRANSFORM parts REPLACE ".*/(.*)" "#include <CLI/impl/\\1>\n")
  string(JOIN "" includes ${parts})
  file(CONFIGURE OUTPUT cli11.cpp CONTENT "@includes@" @ONLY)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/cli11.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/cli11.cpp)
  set(definitions CLI11_COMPILE)
endif()

memcast_library(cli_common STATIC ${sources})
target_link_libraries(memcast_cli_common PUBLIC memcast_report CLI11::CLI11)
target_compile_definitions(memcast_cli_common PUBLIC ${definitions})
