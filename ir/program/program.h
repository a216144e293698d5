#pragma once

#include <torch/csrc/jit/api/module.h>

#include <memory>
#include <string>
#include <vector>

#include "ir/program/provenance.h"
#include "support/limits.h"

namespace memcast {

struct LoadOptions {
  std::string method = "forward";
  Limits limits;
  bool read_weights = false;
  bool mark_modules = true;       ///< Markers would keep a fusing executor from fusing across modules.
  bool keep_names = false;        ///< Tensors live as long as Python's names and call arguments would keep them.
  bool keep_arguments = false;    ///< A call has even the arguments that it never reads, as a checkpoint needs.
  bool stands_for_python = true;  ///< Where the file has lost what its Python module did, that is put back.
};

/// A model that is ready to run. Running it does not change it.
struct Program {
  std::string name;
  torch::jit::Module root;  ///< On the CPU. Without `has_weights`, its large tensors have sizes but not their values.
  bool has_weights = false;
  c10::FunctionSchema schema;                ///< Of the method that runs.
  std::shared_ptr<torch::jit::Graph> graph;  ///< That method, inlined, with a marker around each module call.
  bool has_forks = false;                    ///< The graph runs them in sequence, where PyTorch would overlap them.
  std::vector<c10::IValue> example_inputs;
  Provenance provenance;
};

}  // namespace memcast
