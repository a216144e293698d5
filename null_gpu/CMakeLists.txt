memcast_runtime_library(null_gpu libcuda.so.1
  captures.cpp card.cpp environment.cpp events.cpp lacks.cpp memory.cpp no_ops.cpp
  libraries/ctc.cpp libraries/cudnn.cpp libraries/cudnn_graph.cpp libraries/cufft.cpp libraries/cusolver.cpp
  libraries/cusparse.cpp libraries/nccl.cpp libraries/recurrent.cpp)
memcast_offer_headers(null_gpu)
memcast_use_headers(null_gpu null_gpu hardware support)
target_link_options(null_gpu PRIVATE -Wl,--exclude-libs,ALL)
target_link_libraries(null_gpu PRIVATE memcast_cudnn ${CMAKE_DL_LIBS})

memcast_runtime_library(null_nvml libnvidia-ml.so.1 libraries/nvml.cpp)
target_link_options(null_nvml PRIVATE -Wl,--exclude-libs,ALL)
foreach(major 12 13)
  memcast_runtime_library(null_nvrtc${major} libnvrtc.so.${major} libraries/nvrtc.cpp)
  target_compile_definitions(null_nvrtc${major} PRIVATE CUDA_MAJOR=${major})
  target_link_options(null_nvrtc${major} PRIVATE -Wl,--default-symver)  # Libraries that link NVRTC ask for that version.
endforeach()
