memcast_library(ir STATIC
  load.cpp strip.cpp
  archive/archive.cpp archive/file_signature.cpp archive/private_paths.cpp archive/sparse_archive.cpp
  archive/sparse_file.cpp archive/weightless_load.cpp archive/zip_directory.cpp
  exported/calls.cpp exported/document.cpp exported/graph_builder.cpp exported/helper_operators.cpp
  exported/input_checks.cpp exported/module_builder.cpp exported/module_stack.cpp
  exported/reader.cpp exported/signature.cpp exported/strip.cpp exported/weights.cpp
  graph/model_guard.cpp graph/dtypes.cpp graph/failure.cpp graph/module_tree.cpp graph/source_line.cpp
  inputs/dtype_inference.cpp inputs/input_binding.cpp inputs/input_spec.cpp inputs/input_tree.cpp
  inputs/input_values.cpp
  passes/module_markers.cpp passes/number_uses.cpp passes/open_branches.cpp passes/outlining.cpp
  passes/python_names.cpp passes/recorded_names.cpp
  program/provenance.cpp program/python_differences.cpp
  torchscript/reader.cpp torchscript/strip.cpp)
target_link_libraries(memcast_ir PUBLIC memcast_job LibTorch::cpu $<BUILD_INTERFACE:boost_headers>)
