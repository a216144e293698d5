#pragma once

#include <ATen/core/Tensor.h>

#include <bitset>

namespace memcast {

/// The most open branches that a program may have. Each doubles the runs of an estimate.
inline constexpr std::size_t kMostOpenBranches = 4;

/// While one exists, it decides the program's open branches: those on a value that only a real GPU would have.
class BranchChoices {
 public:
  explicit BranchChoices(std::bitset<kMostOpenBranches> taken) : taken_(taken) { active = this; }
  ~BranchChoices() { active = nullptr; }
  BranchChoices(const BranchChoices&) = delete;
  BranchChoices& operator=(const BranchChoices&) = delete;

  static bool choose(const at::Tensor& condition, std::size_t branch) {
    const bool is_open = active != nullptr && condition.is_cuda() && branch < kMostOpenBranches;
    return is_open ? active->taken_[branch] : condition.is_nonzero();
  }

 private:
  static inline const BranchChoices* active = nullptr;

  std::bitset<kMostOpenBranches> taken_;
};

}  // namespace memcast
