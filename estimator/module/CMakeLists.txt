memcast_library(module STATIC module_source.cpp python_model.cpp)
target_link_libraries(memcast_module PUBLIC memcast_estimator PRIVATE ${CMAKE_DL_LIBS})
