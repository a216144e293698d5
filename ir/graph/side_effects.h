#pragma once

#include <torch/csrc/jit/runtime/custom_operator.h>

namespace memcast {

/// An operator of memcast's own. Conservative aliasing means side effects, so no pass removes it as dead code.
inline torch::jit::Operator with_side_effects(const char* schema, void (*run)(torch::jit::Stack&)) {
  return {schema, run, c10::AliasAnalysisKind::CONSERVATIVE};
}

}  // namespace memcast
