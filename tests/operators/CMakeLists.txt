# The differential test needs a Python whose PyTorch is the LibTorch of this build, as in environment.yml.
find_package(Python3 QUIET COMPONENTS Interpreter Development.Embed)
if(NOT Python3_FOUND)
  return()
endif()

add_executable(phantom-python phantom_python.cpp)
memcast_configure(phantom-python)
target_link_libraries(phantom-python PRIVATE memcast_estimator Python3::Python)

add_test(NAME "operators allocate as on the null GPU, and those that do are the checked ones"
  COMMAND phantom-python -B ${CMAKE_CURRENT_SOURCE_DIR}/check_operators.py)
set_tests_properties("operators allocate as on the null GPU, and those that do are the checked ones" PROPERTIES COST 1000)
