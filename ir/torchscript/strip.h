#pragma once

#include "ir/archive/archive.h"

namespace memcast::torchscript {

/// A copy with only what an estimate reads. It is loaded again, to see that it gives the same.
SparseFile strip(const std::shared_ptr<Archive>& archive, const Limits& limits);

}  // namespace memcast::torchscript
