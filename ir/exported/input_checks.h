#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/exported/document.h"
#include "ir/program/program.h"

namespace memcast::exported {

struct CheckedInput {
  std::string label;
  std::string graph_name;                ///< Empty for a constant.
  std::vector<std::string> guard_names;  ///< What the exporter's guards may call it, as in `L['batch']['ids']`.
  torch::jit::Value* value = nullptr;
};

/// The graph holds only for the shapes that it was exported for. This makes it refuse any other.
void add_input_checks(const Document& exported, std::span<const CheckedInput> inputs, Program& program);

}  // namespace memcast::exported
