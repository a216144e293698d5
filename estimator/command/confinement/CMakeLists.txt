memcast_library(confinement STATIC kernel_guards.cpp overlay.cpp scratch_folder.cpp supervisor.cpp tracer.cpp)
target_link_libraries(memcast_confinement PUBLIC memcast_job)
