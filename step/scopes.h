// Python's context managers.
#pragma once

#include <ATen/Context.h>
#include <ATen/autocast_mode.h>

#include <optional>

#include "job/options.h"

namespace memcast {

/// `torch.autocast("cuda", dtype)`, outside any other. Leaving it drops the cached casts of the weights.
class AutocastScope {
 public:
  explicit AutocastScope(std::optional<c10::ScalarType> dtype) {
    at::autocast::set_autocast_enabled(at::kCUDA, dtype.has_value());
    at::autocast::set_autocast_dtype(at::kCUDA, dtype.value_or(at::kHalf));
  }
  ~AutocastScope() {
    at::autocast::clear_cache();
    at::autocast::set_autocast_enabled(at::kCUDA, false);
  }
  AutocastScope(const AutocastScope&) = delete;
  AutocastScope& operator=(const AutocastScope&) = delete;

  static std::optional<c10::ScalarType> current() {
    if (!at::autocast::is_autocast_enabled(at::kCUDA)) return std::nullopt;
    return at::autocast::get_autocast_dtype(at::kCUDA);
  }
};

/// `torch.nn.attention.sdpa_kernel`, with one kernel. With none it changes nothing.
class AttentionScope {
 public:
  explicit AttentionScope(std::optional<Attention> only) {
    using enum Attention;
    if (only) Switches{only == kFlash, only == kEfficient, only == kCudnn, only == kMath}.apply();
  }
  ~AttentionScope() { before_.apply(); }
  AttentionScope(const AttentionScope&) = delete;
  AttentionScope& operator=(const AttentionScope&) = delete;

 private:
  struct Switches {
    bool flash = at::globalContext().userEnabledFlashSDP();
    bool efficient = at::globalContext().userEnabledMemEfficientSDP();
    bool cudnn = at::globalContext().userEnabledCuDNNSDP();
    bool math = at::globalContext().userEnabledMathSDP();

    void apply() const {
      at::globalContext().setSDPUseFlash(flash);
      at::globalContext().setSDPUseMemEfficient(efficient);
      at::globalContext().setSDPUseCuDNN(cudnn);
      at::globalContext().setSDPUseMath(math);
    }
  };

  Switches before_;
};

}  // namespace memcast
