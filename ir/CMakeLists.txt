memcast_library(ir STATIC
  archive.cpp confinement.cpp dataflow.cpp dtype_inference.cpp dtypes.cpp failure.cpp file_signature.cpp
  input_binding.cpp input_spec.cpp input_tree.cpp input_values.cpp module_markers.cpp module_tree.cpp
  number_uses.cpp open_branches.cpp outlining.cpp program.cpp provenance.cpp python_names.cpp source_line.cpp
  private_paths.cpp python_differences.cpp recorded_names.cpp sparse_archive.cpp sparse_file.cpp strip.cpp
  weightless_load.cpp zip_directory.cpp
  exported/calls.cpp exported/document.cpp exported/graph_builder.cpp exported/helper_operators.cpp
  exported/input_checks.cpp exported/lifetimes.cpp exported/module_builder.cpp exported/module_stack.cpp
  exported/reader.cpp exported/signature.cpp exported/strip.cpp exported/weights.cpp)
target_link_libraries(memcast_ir PUBLIC memcast_support LibTorch::cpu $<BUILD_INTERFACE:Boost::headers>)
# Every target that sees LibTorch reuses these.
target_precompile_headers(memcast_ir PRIVATE
  <boost/graph/adjacency_list.hpp> <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>
  <torch/csrc/jit/api/module.h>)
