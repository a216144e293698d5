// The phantom device: CUDA tensors with sizes, strides and storages, but no data.
#pragma once

#include <ATen/core/TensorBase.h>
#include <ATen/record_function.h>

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "estimator/file/phantom/cudnn_plans.h"
#include "estimator/file/phantom/rule_book.h"
#include "hardware/cards.h"
#include "ir/graph/run.h"
#include "recording/dataflow.h"
#include "recording/trace.h"
#include "recording/vocabulary.h"
#include "support/errors.h"
#include "support/limits.h"

namespace memcast {

/// Hears of each outermost operator.
class OperatorWatcher {
 public:
  OperatorWatcher() = default;
  virtual ~OperatorWatcher() = default;
  OperatorWatcher(const OperatorWatcher&) = delete;
  OperatorWatcher& operator=(const OperatorWatcher&) = delete;

  virtual void begin(const at::RecordFunction& call) = 0;
  virtual void end(const at::RecordFunction& call) = 0;
};

/// While one exists, "cuda" is this card, and what it allocates is traced. There is one at a time, and one thread
/// at a time works on it.
class PhantomDevice : public StandInDevice {
 public:
  enum class Workspace : std::uint8_t { kCublas, kCublasLt, kCudnnDropout };
  static constexpr Bytes kCublasLtBytes = kMiB;

  struct Allocation {
    Bytes bytes = 0;
    TensorShape shape;
    std::string_view workspace_of;  ///< The library that keeps it, if one does.
  };

  /// What decides a kernel's memory, besides its arguments.
  struct Platform {
    Card card;
    long cudnn_version = 0;
    bool flattens_recurrent_weights = false;   ///< As Python's `.cuda()` does. A file's stay apart.
    bool is_cudnn_named = false;               ///< By the user.
    std::optional<Limits> limits_on_null_gpu;  ///< Without them, no kernel is run there.
  };

  /// Of the kernels that ran there.
  struct NullGpuUse {
    double seconds = 0;
    Bytes foreign_bytes = 0;  ///< The most that their libraries took of the card past PyTorch's allocator.
  };

  /// How much had happened at some moment.
  struct Progress {
    std::size_t events = 0;
    std::size_t allocations = 0;
    std::size_t kernels = 0;
    std::size_t doubts = 0;
  };

  PhantomDevice(Platform platform, const RuleBook& rules);
  ~PhantomDevice();
  PhantomDevice(const PhantomDevice&) = delete;
  PhantomDevice& operator=(const PhantomDevice&) = delete;

  static PhantomDevice& current();
  static c10::Allocator* allocator();

  [[nodiscard]] const Platform& platform() const { return platform_; }
  [[nodiscard]] const Card& card() const { return platform_.card; }
  [[nodiscard]] const RuleBook& rules() const { return rules_; }
  [[nodiscard]] const Trace& trace() const { return trace_; }
  [[nodiscard]] const std::vector<Allocation>& allocations() const { return allocations_; }

  /// On this thread, until it is called with null.
  void watch_operators(OperatorWatcher* watcher);

  /// The number of the tensor's storage in the trace. CPU and empty tensors have none.
  [[nodiscard]] std::optional<std::size_t> storage_of(const at::TensorBase& tensor) const;

  /// Records what a new storage was made for, since the allocator is told only its size.
  void note_shape(const at::TensorBase& tensor);

  /// The forward thread and the backward thread each allocate one on first use, and keep it.
  void ensure_workspace(Workspace workspace, Bytes bytes);

  /// For one kernel. `plan` is from `add_plan`.
  void take_cudnn_workspace(Bytes bytes, std::size_t plan);
  std::size_t add_plan(Trace::Plan plan);

  /// What cudnn.benchmark takes to try its engines. PyTorch then empties its cache.
  void note_search(Bytes bytes);
  [[nodiscard]] Bytes live_bytes() const { return live_bytes_; }
  [[nodiscard]] CudnnPlans& cudnn() { return cudnn_; }

  /// Notes that the kernel ran, and doubts it unless it has been checked.
  void note_kernel(std::string_view name);
  /// For one whose own host code ran, on the null GPU.
  void note_real_kernel(std::string_view name);
  [[nodiscard]] const std::set<std::string_view>& kernels_run() const { return kernels_run_; }
  [[nodiscard]] NullGpuUse& null_gpu_use() { return null_gpu_use_; }

  [[nodiscard]] Progress progress() const;

  /// Forgets a kernel that could not be finished. Its events stay if it has left a block behind, or released another's.
  void go_back_to(const Progress& earlier);

  /// Gives a reason why the figures are not exact. Each is kept once.
  void doubt(std::string reason, Confidence confidence = Confidence::kApproximate);
  [[nodiscard]] const std::vector<Assumption>& doubts() const { return doubts_; }

  /// Tells the user of something that the figures do count. Each is kept once.
  void warn(std::string text);
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  /// No fused kernel takes the attention of the running operator, for that reason.
  void note_math_attention(std::string why) { math_attention_ = std::move(why); }
  std::optional<std::string> take_math_attention() { return std::exchange(math_attention_, std::nullopt); }

  /// Throws `error` and keeps it, since the interpreter rethrows exceptions as plain text.
  [[noreturn]] void refuse(const CannotTell& error);
  [[nodiscard]] const std::optional<CannotTell>& refusal() const { return refusal_; }

 private:
  class Allocator;

  std::size_t allocate(std::size_t bytes);
  void release(std::size_t storage);

  PartOfRun<StandInDevice> part_{&Run::device, this};
  Platform platform_;
  const RuleBook& rules_;
  std::size_t first_serial_;
  bool was_multithreaded_;
  Trace trace_;
  CudnnPlans cudnn_{*this};
  std::vector<Allocation> allocations_;
  Bytes live_bytes_ = 0;
  std::set<std::pair<Workspace, bool>> workspaces_;
  std::set<std::string_view> kernels_run_;
  std::vector<std::string_view> kernels_in_order_;
  NullGpuUse null_gpu_use_;
  std::vector<Assumption> doubts_;
  std::vector<std::string> warnings_;
  std::optional<std::string> math_attention_;
  std::optional<CannotTell> refusal_;
  OperatorWatcher* watcher_ = nullptr;
  at::CallbackHandle callback_ = 0;
  int operator_depth_ = 0;
};

}  // namespace memcast
