#pragma once

#include "ir/archive/archive.h"

namespace memcast::exported {

/// A copy with only what an estimate reads.
SparseFile strip(const std::shared_ptr<Archive>& archive);

}  // namespace memcast::exported
