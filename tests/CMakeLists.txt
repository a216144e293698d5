find_package(Catch2 3 REQUIRED)

add_executable(memcast_tests
  allocator_test.cpp behaviour_test.cpp cli_test.cpp command_line.cpp comparison_test.cpp fit_test.cpp gate_test.cpp
  inputs_test.cpp loading_test.cpp modules_test.cpp properties_test.cpp report_test.cpp rules_test.cpp scripted.cpp
  setups_test.cpp support_test.cpp)
memcast_configure(memcast_tests)
target_link_libraries(memcast_tests PRIVATE memcast_cli memcast_estimator Catch2::Catch2WithMain)
target_compile_definitions(memcast_tests PRIVATE
  MEMCAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}" MEMCAST_BINARY_DIR="${PROJECT_BINARY_DIR}")
target_compile_options(memcast_tests PRIVATE -O0)  # Compiling them takes far longer than running them.

add_subdirectory(fuzz)
add_subdirectory(operators)

include(Catch)
catch_discover_tests(memcast_tests DISCOVERY_MODE PRE_TEST)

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
