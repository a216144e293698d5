#pragma once

#include <ATen/core/Tensor.h>

namespace memcast::rules {

/// Fills a CPU tensor with what is known of one on the GPU.
void download_values(const at::Tensor& to, const at::Tensor& from);

}  // namespace memcast::rules
