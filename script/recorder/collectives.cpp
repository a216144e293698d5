#include "script/recorder/collectives.h"

#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include <map>
#include <set>
#include <tuple>

#include "script/recorder/operators.h"
#include "script/recorder/values/contents.h"
#include "script/recorder/values/kernel_wrapping.h"
#include "script/recorder/work.h"
#include "support/torch/values.h"

namespace memcast {
namespace {

using Tensors = std::vector<at::Tensor>;
using Values = std::optional<at::Tensor>;

constexpr std::size_t kLargestDiscreteMessage = 16 * kMiB;
constexpr std::size_t kLargestRealMessage = 64 * kKiB;
constexpr std::size_t kLargestExchange = 64 * kMiB;  // All shares together.
constexpr int kEveryRank = -1;

Peers peers;

bool is_message(const at::Tensor& tensor) {
  return tensor.layout() == at::kStrided && tensor.numel() > 0 &&
         tensor.nbytes() <= (is_real(tensor.scalar_type()) ? kLargestRealMessage : kLargestDiscreteMessage);
}

bool are_alike(const Tensors& parts) {
  return std::ranges::all_of(parts, [&](const at::Tensor& part) { return part.sizes() == parts.front().sizes(); });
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

bool has_true_values(const at::Tensor& on_card) {
  const std::scoped_lock lock(shadows().mutex);
  return View(on_card, shadows().of(on_card)).origin() == Origin::kTrue;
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
  const bool is_lost = tensor.is_cpu() ? !values : !is_real(tensor.scalar_type()) && !has_true_values(tensor);
  if (is_lost && tensor.numel() > 0) peers.on_lost_values(tensor.is_cpu());
}

/// Of the shares, which are its rows.
at::Tensor reduced(const at::Tensor& shares, c10d::ReduceOp::RedOpType reduction, int own) {
  switch (reduction) {
    case c10d::ReduceOp::SUM:
      return shares.sum(0);
    case c10d::ReduceOp::PRODUCT:
      return shares.prod(0);
    case c10d::ReduceOp::MIN:
      return shares.amin(0);
    case c10d::ReduceOp::MAX:
      return shares.amax(0);
    default:
      return shares[own];
  }
}

/// Its block is not reused until the card has caught up with NCCL's stream.
void record_stream_of_nccl(const at::Tensor& tensor) {
  static auto* const kMutex = new std::mutex;
  static auto* const kStreams = new std::map<c10::DeviceIndex, c10::Stream>;
  const c10::impl::VirtualGuardImpl cuda(c10::kCUDA);
  const c10::Device card = tensor.device();
  std::unique_lock lock(*kMutex);
  if (!kStreams->contains(card.index())) kStreams->emplace(card.index(), cuda.getStreamFromGlobalPool(card));
  const c10::Stream stream = kStreams->at(card.index());
  lock.unlock();
  cuda.recordDataPtrOnStream(tensor.storage().data_ptr(), stream);
}

double bytes_in(const Tensors& tensors) {
  double bytes = 0;
  for (const at::Tensor& tensor : tensors) bytes += static_cast<double>(tensor.numel() * tensor.element_size());
  return bytes;
}

/// This rank's machine, and how many of a group it has.
struct Neighbourhood {
  int ranks_per_machine = 1;
  int machine = 0;
  double members = 0;
};

const Neighbourhood& neighbourhood_of(const c10d::ProcessGroup& group) {
  thread_local std::map<std::string, Neighbourhood> known;
  const auto [entry, is_new] = known.try_emplace(group.getGroupName());
  Neighbourhood& near = entry->second;
  if (!is_new) return near;
  near.ranks_per_machine = std::max(peers.ranks_per_machine(), 1);
  const auto machine_of = [&](int rank) {
    return peers.rank_in_job(group.getGroupName().c_str(), rank) / near.ranks_per_machine;
  };
  near.machine = machine_of(group.getRank());
  for (int rank = 0; rank < group.getSize(); ++rank) near.members += machine_of(rank) == near.machine ? 1 : 0;
  return near;
}

/// As NCCL's does, it keeps the operands alive until it is waited for.
class FinishedWork final : public c10d::Work {
 public:
  FinishedWork(Tensors results, Tensors operands, Transfer transfer)
      : results_(std::move(results)), operands_(std::move(operands)), transfer_(transfer) {
    finish();
  }

  bool wait(std::chrono::milliseconds /*timeout*/) override {
    operands_.clear();
    transfer_.await();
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
  Transfer transfer_;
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
    const Transfer transfer = count_transfer();
    take_buffers();
    hold_what_travels();
    follow_values();
    return c10::make_intrusive<FinishedWork>(std::move(results_), std::move(inputs_), transfer);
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

  [[nodiscard]] bool is_between_two() const { return is("::send", true) || is("::recv_", true); }

  [[nodiscard]] bool has_even_parts() const {
    const c10::IValue splits = argument("input_split_sizes");
    if (splits.isNone()) return are_alike(inputs_) && are_alike(results_);
    return splits.toListRef().empty() && argument("output_split_sizes").toListRef().empty();
  }

  /// With the rank that it names.
  [[nodiscard]] std::pair<GroupUse, int> use() const {
    const auto is_on_card = [](const Tensors& tensors) { return !tensors.empty() && tensors.front().is_cuda(); };
    if (!is_on_card(results_) && !is_on_card(inputs_)) return {GroupUse::kOnHost, kEveryRank};
    if (is("alltoall")) return {has_even_parts() ? GroupUse::kAllToAll : GroupUse::kUnevenAllToAll, kEveryRank};
    if (is("::gather_")) return {GroupUse::kGather, rank_in("root_rank")};
    if (is("::scatter_")) return {GroupUse::kScatter, rank_in("root_rank")};
    if (is("::send", true)) return {GroupUse::kSend, rank_in("dst")};
    if (is("::recv_", true)) return {GroupUse::kReceive, rank_in("src")};
    return {GroupUse::kOnCard, kEveryRank};
  }

  void report_use() const {
    static auto* const kMutex = new std::mutex;
    static auto* const kReported = new std::set<std::tuple<std::string, GroupUse, int>>;
    const auto [kind, rank] = use();
    std::unique_lock lock(*kMutex);
    const bool is_new = kReported->emplace(group(), kind, rank).second;
    lock.unlock();
    if (is_new || is_between_two()) peers.on_use(group(), kind, rank);  // Only Python sees which are in a batch.
    if (is("::gather_")) peers.involve(group(), rank_in("root_rank"));  // It holds every share, and every connection.
  }

  /// The least that this card must send. A machine's cards share what it sends to others, and pass the rest among them.
  [[nodiscard]] Transfer count_transfer() const {
    const auto [kind, other] = use();
    if (kind == GroupUse::kOnHost) return {};
    const Neighbourhood& near = neighbourhood_of(*group_);
    const double bytes = std::max(bytes_in(results_), bytes_in(inputs_));
    if (is_between_two()) {
      const int neighbour = peers.rank_in_job(group(), other);
      if (!is_within_model()) note_neighbour(neighbour);  // Within it, as in ring attention, no stage waits.
      if (kind == GroupUse::kReceive) return {};
      return neighbour / near.ranks_per_machine == near.machine ? Transfer(bytes, 0) : Transfer(0, bytes);
    }
    const double all = group_->getSize();
    if (is("alltoall")) return {bytes * (near.members - 1) / all, bytes * (all - near.members) / all};
    const double moved = is("allreduce") ? 2 * bytes : bytes;
    return {moved * (near.members - 1) / near.members, moved * (1 - (near.members / all)) / near.members};
  }

  /// Nobody need wait for a send, so the first backend leaves the tensors at both ends to the allocator.
  void hold_what_travels() const {
    if (is_between_two() && results_.front().is_cuda() && !peers.is_nccl2(group()))
      record_stream_of_nccl(results_.front());
  }

  /// The first backend gathers into one flat tensor, and scatters from one. The second uses the parts themselves,
  /// unless they are one tensor many times over.
  void take_buffers() {
    const auto are_results_one = [&] {
      return results_.size() > 1 && results_[0].const_data_ptr() == results_[1].const_data_ptr();
    };
    if (is("::allgather_", true) && (are_results_one() || !peers.is_nccl2(group()))) stage(results_);
    if (is("::reduce_scatter_", true) && !peers.is_nccl2(group())) stage(inputs_);
    if (is("::barrier", true) && results_.front().is_cuda() && peers.is_nccl2(group())) keep_barrier_buffer();
  }

  void keep_barrier_buffer() const {
    static auto* const kBuffers = new std::map<std::string, at::Tensor>;
    if (!kBuffers->contains(group())) kBuffers->emplace(group(), results_.front().new_empty({1}, at::kFloat));
  }

  void stage(const Tensors& parts) {
    if (parts.empty() || !parts.front().is_cuda() || !are_alike(parts)) return;
    inputs_.push_back(parts.front().new_empty({parts.front().numel() * std::ssize(parts)}));
  }

  void follow_values() const {
    const PlainScope plain;
    const int own = group_->getRank();
    if (is("barrier")) {
      peers.meet(group());
    } else if (is("::send")) {
      peers.involve(group(), rank_in("dst"));
      post(results_.front(), rank_in("dst"));
    } else if (is("recv_any_source")) {
      for (int rank = 0; rank < group_->getSize(); ++rank) peers.involve(group(), rank);
      put(results_.front(), {});
    } else if (is("recv")) {
      peers.involve(group(), rank_in("src"));
      fetch(results_.front(), rank_in("src"), own);
    } else if (is("broadcast")) {
      broadcast(results_.front(), rank_in("root_rank"));
    } else if (is("::scatter_")) {
      scatter();
    } else if (is("::allgather_", true) || is("::gather_", true)) {
      const Values shares = shares_of(inputs_.front());
      for (std::int64_t rank = 0; const at::Tensor& part : results_)
        put(part, shares ? Values((*shares)[rank++]) : Values());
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

  void fetch(const at::Tensor& tensor, int sender, int receiver) const {
    const at::Tensor values = at::empty({is_message(tensor) ? tensor.numel() : 0}, tensor.scalar_type());
    const auto size = static_cast<std::int64_t>(values.nbytes());
    if (size > 0 && peers.fetch(group(), sender, receiver, values.data_ptr(), size)) {
      put(tensor, values);
    } else if (tensor.is_cpu() || !is_real(tensor.scalar_type()) || has_true_values(tensor)) {
      put(tensor, {});  // What was made up stays so.
    }
  }

  void broadcast(const at::Tensor& tensor, int root) const {
    if (root == group_->getRank()) {
      post(tensor, kEveryRank);
      return;
    }
    if (is_message(tensor) && !is_real(tensor.scalar_type())) peers.involve(group(), root);
    fetch(tensor, root, kEveryRank);
  }

  void scatter() const {
    const int own = group_->getRank();
    for (int rank = 0; rank < std::ssize(inputs_); ++rank) {
      if (rank != own) post(inputs_[static_cast<std::size_t>(rank)], rank);
    }
    if (inputs_.empty()) {
      peers.involve(group(), rank_in("root_rank"));
      fetch(results_.front(), rank_in("root_rank"), own);
    } else {
      put(results_.front(), true_values(inputs_[static_cast<std::size_t>(own)]));
    }
  }

  /// A row for each rank.
  [[nodiscard]] Values shares_of(const at::Tensor& input) const {
    const Values own = true_values(input);
    const std::int64_t ranks = group_->getSize();
    if (is_real(input.scalar_type()) || !is_message(input) || input.nbytes() * ranks > kLargestExchange)
      return own ? Values(own->expand({ranks, -1})) : own;
    const at::Tensor shares = at::empty({own ? ranks : 0, input.numel()}, input.scalar_type());
    peers.exchange(group(), own ? own->const_data_ptr() : nullptr, static_cast<std::int64_t>(input.nbytes()),
                   shares.data_ptr());
    return own ? Values(shares) : own;
  }

  /// For a gather into one tensor, a reduction or an all-to-all.
  void combine(std::size_t index) const {
    const at::Tensor& result = results_[index];
    const int own = group_->getRank();
    const std::int64_t ranks = group_->getSize();
    const std::size_t paired = inputs_.size() == results_.size() ? index : 0;
    const bool is_parted = is("::reduce_scatter_", true);
    const at::Tensor& input = inputs_.empty() ? result : inputs_[is_parted ? static_cast<std::size_t>(own) : paired];
    Values values = is("alltoall") || is_parted ? true_values(input) : shares_of(input);
    if (!values && inputs_.empty()) return;  // What was made up stays so.
    if (const c10::IValue reduction = argument("reduce_op"); values && reduction.isObject()) {
      values = reduced(values->expand({ranks, -1}), reduction.toCustomClass<c10d::ReduceOp>()->op_, own);
      if (result.numel() * ranks == values->numel()) values = values->view({ranks, -1})[own];
    }
    put(result, values && values->numel() == result.numel() ? Values(values->reshape(-1)) : Values());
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
