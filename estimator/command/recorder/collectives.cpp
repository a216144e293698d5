#include "estimator/command/recorder/collectives.h"

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include <set>

#include "estimator/command/recorder/values/contents.h"
#include "estimator/command/recorder/values/kernel_wrapping.h"
#include "ir/graph/values.h"

namespace memcast {
namespace {

using Tensors = std::vector<at::Tensor>;
using Values = std::optional<at::Tensor>;

constexpr std::size_t kLargestDiscreteMessage = 16 * kMiB;
constexpr std::size_t kLargestRealMessage = 64 * kKiB;
constexpr int kEveryRank = -1;

Peers peers;

bool is_message(const at::Tensor& tensor) {
  return tensor.layout() == at::kStrided && tensor.numel() > 0 &&
         tensor.nbytes() <= (is_real(tensor.scalar_type()) ? kLargestRealMessage : kLargestDiscreteMessage);
}

/// A flat copy on the host.
Values true_values(const at::Tensor& tensor) {
  if (!is_message(tensor)) return std::nullopt;
  if (tensor.is_cpu()) return tensor.reshape(-1).clone();
  const std::scoped_lock lock(shadows().mutex);
  const View view(tensor, shadows().of(tensor));
  if (view.origin() != Origin::kTrue || !view.contents->compute() || view.origin() != Origin::kTrue)
    return std::nullopt;
  return view.values().reshape(-1).clone();
}

/// Without values that fit, its contents become unknown.
void put(const at::Tensor& tensor, const Values& values) {
  if (values && values->numel() == tensor.numel() && (tensor.is_cpu() || tensor.is_contiguous())) {
    tensor.copy_(values->view(tensor.sizes()).to(tensor.scalar_type()));
  } else if (tensor.is_cuda()) {
    forget_contents(tensor);
  } else if (is_message(tensor)) {
    tensor.zero_();
  }
}

/// As NCCL's does, it keeps the operands alive until it is waited for.
class FinishedWork final : public c10d::Work {
 public:
  FinishedWork(Tensors results, Tensors operands) : results_(std::move(results)), operands_(std::move(operands)) {
    finish();
  }

  bool wait(std::chrono::milliseconds /*timeout*/) override {
    operands_.clear();
    synchronize();
    return true;
  }

  [[nodiscard]] int sourceRank() const override { return 0; }
  Tensors result() override { return results_; }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    auto future = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
    future->markCompleted(results_);
    return future;
  }

 private:
  Tensors results_;
  Tensors operands_;
};

/// One call of an operator of `c10d`. Its results come first, then its inputs, and then its group.
class Collective {
 public:
  Collective(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments)
      : schema_(schema), arguments_(arguments), group_(argument("process_group").toCustomClass<c10d::ProcessGroup>()) {
    for_each_tensor(arguments[0], [&](const at::Tensor& tensor) { results_.push_back(tensor); });
    for_each_tensor(arguments[1], [&](const at::Tensor& tensor) { inputs_.push_back(tensor); });
  }

  c10::intrusive_ptr<c10d::Work> run() && {
    report_use();
    // NCCL gathers into one flat tensor, and scatters from one.
    if (is("::allgather_", true)) stage(results_);
    if (is("::reduce_scatter_", true)) stage(inputs_);
    follow_values();
    return c10::make_intrusive<FinishedWork>(std::move(results_), std::move(inputs_));
  }

 private:
  [[nodiscard]] c10::IValue argument(const char* name) const {
    const auto index = schema_.argumentIndexWithName(name);
    return index ? arguments_[static_cast<std::size_t>(*index)] : c10::IValue();
  }

  [[nodiscard]] int rank_in(const char* name) const { return static_cast<int>(argument(name).toInt()); }
  [[nodiscard]] const char* group() const { return group_->getGroupName().c_str(); }

  [[nodiscard]] bool is(std::string_view part, bool is_whole_name = false) const {
    return is_whole_name ? schema_.name().ends_with(part) : schema_.name().find(part) != std::string::npos;
  }

  void report_use() const {
    static auto* const kMutex = new std::mutex;
    static auto* const kReported = new std::set<std::pair<std::string, GroupUse>>;
    const Tensors& tensors = results_.empty() ? inputs_ : results_;
    GroupUse use = !tensors.empty() && tensors.front().is_cuda() ? GroupUse::kOnCard : GroupUse::kOnHost;
    if (is("alltoall") && use == GroupUse::kOnCard) {
      const c10::IValue splits = argument("input_split_sizes");
      use = splits.isNone() || splits.toListRef().empty() ? GroupUse::kAllToAll : GroupUse::kUnevenAllToAll;
    }
    std::unique_lock lock(*kMutex);
    const bool is_new = kReported->emplace(group(), use).second;
    lock.unlock();
    if (is_new) peers.on_use(group(), use);
  }

  void stage(const Tensors& parts) {
    const auto is_like_first = [&](const at::Tensor& part) { return part.sizes() == parts.front().sizes(); };
    if (parts.empty() || !parts.front().is_cuda() || !std::ranges::all_of(parts, is_like_first)) return;
    inputs_.push_back(parts.front().new_empty({parts.front().numel() * std::ssize(parts)}));
  }

  void follow_values() const {
    const PlainScope plain;
    if (is("barrier")) {
      peers.meet(group());
    } else if (is("::send")) {
      post(results_.front(), rank_in("dst"));
    } else if (is("recv")) {
      if (is("any_source") || !fetch(results_.front(), rank_in("src"), group_->getRank())) put(results_.front(), {});
    } else if (is("broadcast")) {
      const int root = rank_in("root_rank");
      root == group_->getRank() ? post(results_.front(), kEveryRank) : void(fetch(results_.front(), root, kEveryRank));
    } else if (is("::scatter_")) {
      scatter();
    } else {
      for (std::size_t index = 0; index < results_.size(); ++index) combine(index);
    }
  }

  void post(const at::Tensor& tensor, int receiver) const {
    if (!is_message(tensor)) return;
    const Values values = true_values(tensor);
    peers.post(group(), group_->getRank(), receiver, values ? values->const_data_ptr() : nullptr,
               static_cast<std::int64_t>(tensor.nbytes()));
  }

  [[nodiscard]] bool fetch(const at::Tensor& tensor, int sender, int receiver) const {
    if (!is_message(tensor)) return false;
    const at::Tensor values = at::empty({tensor.numel()}, tensor.scalar_type());
    const Delivery delivery =
        peers.fetch(group(), sender, receiver, values.data_ptr(), static_cast<std::int64_t>(tensor.nbytes()));
    if (delivery == Delivery::kDelivered) put(tensor, values);
    if (delivery == Delivery::kUnknownValues && true_values(tensor)) put(tensor, {});
    return delivery != Delivery::kNoSender;
  }

  void scatter() const {
    const int own = group_->getRank();
    for (int rank = 0; rank < std::ssize(inputs_); ++rank) {
      const at::Tensor& part = inputs_[static_cast<std::size_t>(rank)];
      rank == own ? put(results_.front(), true_values(part)) : post(part, rank);
    }
    if (inputs_.empty() && !fetch(results_.front(), rank_in("root_rank"), own)) put(results_.front(), {});
  }

  /// For a gather, a reduction or an all-to-all.
  void combine(std::size_t index) const {
    const at::Tensor& result = results_[index];
    const auto own = static_cast<std::size_t>(group_->getRank());
    const std::size_t paired = inputs_.size() == results_.size() && !is("::allgather_", true) ? index : 0;
    const at::Tensor& input = inputs_.empty() ? result : inputs_[is("::reduce_scatter_", true) ? own : paired];
    Values values = true_values(input);
    if (!values && inputs_.empty()) return;  // What was made up stays so.
    if (values && result.numel() == values->numel() * group_->getSize()) values = values->repeat({group_->getSize()});
    if (values && result.numel() * group_->getSize() == values->numel())
      values = values->view({group_->getSize(), -1})[group_->getRank()];
    const c10::IValue reduction = argument("reduce_op");
    const bool sums = reduction.isObject() && reduction.toCustomClass<c10d::ReduceOp>()->op_ == c10d::ReduceOp::SUM;
    if (values && sums) values = values->mul(group_->getSize());
    put(result, values);
  }

  const c10::FunctionSchema& schema_;
  std::span<const c10::IValue> arguments_;
  c10::intrusive_ptr<c10d::ProcessGroup> group_;
  Tensors results_;
  Tensors inputs_;
};

struct CollectiveKernel final : c10::OperatorKernel {
  CollectiveKernel(const c10::OperatorHandle& /*operation*/, const c10::SafeKernelFunction& /*real*/) {}

  void operator()(const c10::OperatorHandle& operation, c10::DispatchKeySet /*keys*/, torch::jit::Stack* stack) const {
    const c10::FunctionSchema& schema = operation.schema();
    const torch::jit::Stack arguments = torch::jit::pop(*stack, schema.arguments().size());
    auto work = Collective(schema, arguments).run();
    if (schema.returns().size() == 2) stack->push_back(arguments.front());
    if (!schema.returns().empty()) stack->emplace_back(std::move(work));
  }
};

}  // namespace

void stand_in_for_collectives(const Peers& its_peers) {
  peers = its_peers;
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto operation = name.name.starts_with("c10d::") ? dispatcher.findSchema(name) : std::nullopt;
    if (!operation || !operation->schema().argumentIndexWithName("process_group")) continue;
    for (const c10::DispatchKey key : {c10::DispatchKey::CPU, c10::DispatchKey::CUDA}) {
      if (operation->hasKernelForDispatchKey(key)) wrap_kernel<CollectiveKernel>(*operation, key);
    }
  }
}

}  // namespace memcast
