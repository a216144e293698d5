find_package(Catch2 3 REQUIRED)
add_compile_options(-O0)  # Compiling the tests takes far longer than running them.

add_executable(memcast_tests
  analysis/allocator_test.cpp cli/cli_test.cpp estimator/modules_test.cpp hardware/cards_test.cpp
  helpers/command_line.cpp ir/inputs_test.cpp ir/loading_test.cpp
  report/comparison_test.cpp report/gate_test.cpp report/report_test.cpp search/fit_test.cpp
  step/behaviour_test.cpp step/setups_test.cpp support/support_test.cpp
  # These come last because they include LibTorch, whose CHECK replaces Catch2's.
  estimator/rules_test.cpp helpers/scripted.cpp properties_test.cpp)
memcast_configure(memcast_tests)
target_link_libraries(memcast_tests PRIVATE memcast_cli memcast_estimator Catch2::Catch2WithMain)
target_compile_definitions(memcast_tests PRIVATE
  MEMCAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}" MEMCAST_BINARY_DIR="${PROJECT_BINARY_DIR}")

# It links no LibTorch, and so shows that nothing behind the seam needs it.
add_executable(memcast_seam_tests hardware/nccl_test.cpp script/log_test.cpp recording/recording_test.cpp
  scheduler/requests_test.cpp snapshot/error_text_test.cpp snapshot/snapshot_test.cpp)
memcast_configure(memcast_seam_tests)
target_link_libraries(memcast_seam_tests PRIVATE memcast_script memcast_snapshot Catch2::Catch2WithMain)
target_compile_definitions(memcast_seam_tests PRIVATE MEMCAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/tests)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/include/tests/tests SYMBOLIC)
target_include_directories(memcast_tests PRIVATE ${PROJECT_BINARY_DIR}/include/tests)

add_subdirectory(fuzz)
add_subdirectory(operators)

add_test(NAME "the library" COMMAND memcast_tests --order decl)
add_test(NAME "all that is behind the seam" COMMAND memcast_seam_tests --order decl)

# The reference models are exported by PyTorch, and take 2.5 GB.
set(MEMCAST_ZOO "" CACHE PATH "Where to export the reference models. Without it, their tests are left out")
if(MEMCAST_ZOO)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  file(STRINGS reference/cases.tsv models REGEX "^(core|files|pt2|setup)/")
  list(TRANSFORM models REPLACE "^[^\t]*\t([^\t]*)\t.*" "\\1")
  list(REMOVE_DUPLICATES models)
  add_test(NAME "the zoo exports" COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/models/zoo.py ${MEMCAST_ZOO} ${models})
  set_tests_properties("the zoo exports" PROPERTIES FIXTURES_SETUP zoo)
  foreach(group core files pt2 setup)
    add_test(NAME "the ${group} cases match the null GPU to the byte"
      COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/reference/score.py $<TARGET_FILE:memcast> ${MEMCAST_ZOO}
              --only ${group}/ --allocated 0 --reserved 0)
    set_tests_properties("the ${group} cases match the null GPU to the byte" PROPERTIES FIXTURES_REQUIRED zoo)
  endforeach()
endif()
