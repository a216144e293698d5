memcast_library(validate STATIC boundary_events.cpp cuda_device.cpp measure.cpp monitors.cpp)
find_package(Threads REQUIRED)
target_link_libraries(memcast_validate PUBLIC memcast_step Threads::Threads PRIVATE LibTorch::cuda)
