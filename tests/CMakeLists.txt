find_package(Catch2 3 REQUIRED)
add_executable(memcast_tests operators_test.cpp)
memcast_configure(memcast_tests)
target_link_libraries(memcast_tests PRIVATE memcast_cli memcast_estimator nlohmann_json::nlohmann_json Catch2::Catch2WithMain)
target_compile_definitions(memcast_tests PRIVATE
  MEMCAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}" MEMCAST_BINARY_DIR="${PROJECT_BINARY_DIR}")
target_precompile_headers(memcast_tests REUSE_FROM memcast_ir)
