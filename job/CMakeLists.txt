memcast_library(job STATIC dtype_names.cpp option_syntax.cpp option_table.cpp setup.cpp)
target_link_libraries(memcast_job PUBLIC memcast_support)

add_executable(python-options python_options.cpp)
memcast_configure(python-options)
target_link_libraries(python-options PRIVATE memcast_job)
