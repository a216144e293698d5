memcast_runtime_library(recorder libmemcast_recorder.so
  allocations.cpp attention.cpp collectives.cpp journal.cpp log_writer.cpp operators.cpp pace.cpp phases.cpp private_pools.cpp
  shapes.cpp work.cpp workspaces.cpp
  interface/boundaries.cpp interface/contents.cpp interface/entries.cpp interface/lifetime.cpp interface/skipping.cpp
  values/contents.cpp values/graph_writes.cpp
  values/host_values.cpp values/host_weights.cpp values/kernel_call.cpp values/made_up.cpp
  values/sparse_kernels.cpp values/traits.cpp values/value_layer.cpp)
memcast_offer_headers(recorder)
memcast_use_headers(recorder recorder hardware null_gpu recording script_log support)
target_include_directories(recorder SYSTEM BEFORE PRIVATE cuda_names)
target_compile_definitions(recorder PRIVATE C10_CUDA_NO_CMAKE_CONFIGURE_FILE)
target_link_libraries(recorder PRIVATE LibTorch::cpu nlohmann_json::nlohmann_json memcast_cudnn ${CMAKE_DL_LIBS})
# functorch's header needs nlohmann/json, and does not compile after that of the older vmap, which others include.
set_source_files_properties(shapes.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
