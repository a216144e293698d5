# Every build compiles the targets, which keeps them true. Only `make fuzz` has the Clang that links them.
add_library(memcast_fuzz_targets OBJECT targets.cpp ${PROJECT_SOURCE_DIR}/cli/options/gate_config.cpp)
memcast_configure(memcast_fuzz_targets)
target_include_directories(memcast_fuzz_targets PRIVATE ${PROJECT_BINARY_DIR}/include/cli)
target_link_libraries(memcast_fuzz_targets PUBLIC memcast_script memcast_snapshot memcast_step)

if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(memcast_fuzz)
  target_link_libraries(memcast_fuzz PRIVATE memcast_fuzz_targets -fsanitize=fuzzer)
endif()
