memcast_library(confinement STATIC kernel_guards.cpp overlay.cpp scratch_folder.cpp supervisor.cpp tracer.cpp)
target_link_libraries(memcast_confinement PUBLIC memcast_job)

memcast_runtime_library(quick_reads libmemcast_reads.so quick_reads.cpp)
memcast_use_headers(quick_reads confinement)
