#pragma once

#include <c10/core/Allocator.h>

#include <cstdint>
#include <optional>
#include <variant>

#include "ir/graph/quiet_scope.h"
#include "ir/graph/run.h"
#include "support/errors.h"
#include "support/limits.h"
#include "support/process/watchdog.h"

namespace memcast {

/// While one exists, a model's code can neither print nor touch files, and is held to the limits.
class ModelGuard {
 public:
  ModelGuard(const Limits& limits, Limits::Limit seconds);
  ~ModelGuard();
  ModelGuard(const ModelGuard&) = delete;
  ModelGuard& operator=(const ModelGuard&) = delete;

  // The step and the graph's markers call these. Outside a guard they do nothing.
  static void start_pass();
  static void count_iteration();
  static void count_depth(int change);

  /// If a refusal is what made the model fail, throws it with `where` in front. The interpreter turns exceptions
  /// into plain text, so the refusal is kept here.
  void rethrow_refusal(const std::string& where) const;

 private:
  class CappedAllocator;

  static void guard_operators();

  template <class Refusal>
  [[noreturn]] void refuse(const Refusal& refusal) {
    refusal_ = refusal;
    throw refusal;
  }

  PartOfRun<ModelGuard> part_{&Run::guard, this};
  Limits limits_;
  std::int64_t iterations_ = 0;
  std::int64_t depth_ = 0;
  std::variant<std::monostate, BadInput, CannotTell> refusal_;
  c10::Allocator* usual_allocator_;
  QuietScope quiet_;
  Watchdog watchdog_;
};

}  // namespace memcast
