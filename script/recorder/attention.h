#pragma once

#include <ATen/record_function.h>

namespace memcast {

/// For each operator within another. It logs the one that attention falls back to, with what its arguments show of why.
void note_math_attention(const at::RecordFunction& call);

}  // namespace memcast
