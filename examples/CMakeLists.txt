cmake_minimum_required(VERSION 3.25)
project(memcast_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(memcast REQUIRED)
endif()

if(TARGET memcast::estimate)
  add_executable(estimate_example estimate.cpp)
  target_link_libraries(estimate_example PRIVATE memcast::estimate)
endif()

if(TARGET memcast::measure)
  add_executable(observer_example observer.cpp)
  target_link_libraries(observer_example PRIVATE memcast::measure)
endif()
