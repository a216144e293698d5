memcast_library(validate STATIC boundary_events.cpp cuda_device.cpp measure.cpp monitors.cpp)
target_link_libraries(memcast_validate PUBLIC memcast_report memcast_step PRIVATE LibTorch::cuda)
memcast_public(memcast_validate measure cuda)
