#include "script/recorder/values/value_layer.h"

#include <ATen/ops/_unique.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>

#include <unordered_set>

#include "script/recorder/values/graph_writes.h"
#include "script/recorder/values/host_values.h"
#include "script/recorder/values/kernel_call.h"
#include "script/recorder/values/kernel_wrapping.h"
#include "script/recorder/values/made_up.h"
#include "script/recorder/values/made_up_use.h"
#include "script/recorder/values/sparse_kernels.h"
#include "support/torch/autograd_nodes.h"

namespace memcast {
namespace {

/// Larger ones read as zeros, which costs the host nothing. A run with other values must differ in those too.
std::size_t largest_made_up_download() { return chosen_values == ValueChoice::kUsual ? 4 * kMiB : 256 * kMiB; }

ValueListeners value_listeners;

/// A wrapped kernel that is running on this thread.
struct Frame {
  explicit Frame(const Traits& its_traits) : traits(its_traits), caller(std::exchange(innermost, this)) {}
  ~Frame() { innermost = caller; }
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  static inline thread_local Frame* innermost = nullptr;

  const Traits& traits;
  Frame* caller;
  std::vector<const c10::StorageImpl*> known;  ///< What the operators that it called have written.
  std::optional<std::int64_t> count;           ///< Of its result's rows, which it will read back.
};

/// A kernel may write through a pointer to any tensor that it has made.
void forget_what_kernel_may_write() {
  if (!value_listeners.is_in_own_operator() && (Frame::innermost == nullptr || Frame::innermost->traits.is_foreign))
    value_listeners.on_foreign_kernel();
  if (Frame::innermost == nullptr) note_launch_by_sparse_kernel();
  if (Frame::innermost == nullptr || Frame::innermost->known.empty()) return;
  const std::scoped_lock lock(shadows().mutex);
  for (const c10::StorageImpl* storage : std::exchange(Frame::innermost->known, {})) shadows().forget(storage);
}

std::optional<std::int64_t> count_to_read_back() {
  for (const Frame* frame = Frame::innermost; frame != nullptr; frame = frame->caller) {
    if (frame->count) return frame->count;
  }
  return std::nullopt;
}

/// What it reads back is its status. The null GPU gives 0 for that, which is success.
bool is_within_factorization() {
  for (const Frame* frame = Frame::innermost; frame != nullptr; frame = frame->caller) {
    if (frame->traits.factorizes) return true;
  }
  return false;
}

/// Contents for an operand with which the result is as long as it can be.
std::shared_ptr<Contents> fullest(const KernelCall::Operand& operand, Traits::Sizing sizing) {
  const PlainScope plain;
  const at::Tensor bytes = zero_bytes(operand.tensor.storage().nbytes());
  const at::Tensor elements = bytes.view(operand.tensor.scalar_type());
  const auto source = operand.contents ? operand.contents->picked_from : nullptr;
  if (sizing == Traits::Sizing::kByFlags) {
    elements.fill_(1);
  } else if (source && source->dtype == elements.scalar_type() && source->bytes() > 0 && operand.tensor.dim() == 1) {
    const at::Tensor distinct = std::get<0>(at::_unique(source->values()));
    elements.copy_(distinct.index_select(0, at::arange(elements.numel(), at::kLong).remainder(distinct.numel())));
  } else {
    elements.copy_(at::arange(elements.numel(), at::kLong));
  }
  return std::make_shared<Contents>(Contents{.size = bytes.nbytes(), .origin = Origin::kMadeUp, .bytes = bytes});
}

/// Settles the values that size the result.
std::optional<MadeUpUse> choose_size(KernelCall& call, Traits::Sizing sizing) {
  KernelCall::Operand& sizer = call.operands().front();
  if (sizer.contents && call.origin() != Origin::kMadeUp) {
    const PlainScope plain;
    sizer.contents->compute();
  }
  const Origin origin = call.origin();
  if (origin == Origin::kTrue) return std::nullopt;
  if (origin == Origin::kRanked)
    return sizing == Traits::Sizing::kByFlags ? MadeUpUse::kRoutedRows : MadeUpUse::kRoutedCounts;
  if (sizing == Traits::Sizing::kByCounts || (sizing == Traits::Sizing::kByDistinct && origin == Origin::kDrawn)) {
    return MadeUpUse::kOtherSize;
  }
  sizer.contents = fullest(sizer, sizing);
  return MadeUpUse::kLargestSize;
}

/// A kernel that did not ask for the count has made an empty result.
void correct_sizes(std::span<c10::IValue> results, const torch::jit::Stack& truths, const c10::FunctionSchema& schema) {
  for (std::size_t index = 0; index < results.size(); ++index) {
    const at::Tensor& result = results[index].toTensor();
    const at::Tensor& truth = truths[index].toTensor();
    if (!result.defined() || !truth.defined() || result.numel() >= truth.numel()) continue;
    if (schema.returns()[index].alias_info() != nullptr) {
      result.resize_(truth.sizes());
    } else {
      results[index] = at::empty_strided(truth.sizes(), truth.strides(), result.options());
    }
  }
}

/// Whether the values are true.
bool download(const KernelCall::Operand& source, const at::Tensor& target) {
  const View view(source.tensor, source.contents);
  // The null GPU has given zeros, without touching the host's pages.
  if (target.numel() > 0 && (view.origin() == Origin::kTrue || view.bytes() <= largest_made_up_download())) {
    const PlainScope plain;
    target.copy_(view.values());
  }
  if (view.origin() == Origin::kTrue || target.numel() == 0) return true;
  note_on_host(target.storage(), HostOrigin::kMadeUp);
  return false;
}

/// For complex vectors, that checks whether the loss is free of their phase, and raises an error otherwise.
bool is_in_backward_of_decomposition() {
  const auto node = torch::autograd::get_current_node();
  return node && (node->name().starts_with("LinalgEig") || node->name().starts_with("LinalgSvd"));
}

std::optional<MadeUpUse> read_number(KernelCall& call, c10::IValue& result) {
  if (call.origin() == Origin::kMadeUp && count_to_read_back()) return std::nullopt;
  const bool is_small = std::ranges::all_of(call.operands(), [](const KernelCall::Operand& operand) {
    return operand.contents || operand.tensor.nbytes() <= largest_made_up_download();
  });
  const auto truth = is_small ? call.run_on_cpu() : std::nullopt;
  if (truth) result = truth->front();
  const Origin origin = truth ? call.origin() : Origin::kMadeUp;
  if (origin == Origin::kTrue) return std::nullopt;
  if (result.isBool() && is_in_backward_of_decomposition()) {
    result = true;
    return std::nullopt;
  }
  if (result.isBool()) return MadeUpUse::kFlag;
  return result.isInt() ? MadeUpUse::kWholeNumber : MadeUpUse::kNumber;
}

class Followed final : public c10::OperatorKernel {
 public:
  Followed(const c10::OperatorHandle& operation, c10::SafeKernelFunction kernel)
      : kernel_(std::move(kernel)), traits_(operation) {}

  void operator()(const c10::OperatorHandle& operation, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    const c10::FunctionSchema& schema = operation.schema();
    std::unique_lock lock(shadows().mutex);
    KernelCall call(operation, traits_, std::span(*stack).last(schema.arguments().size()));
    Frame frame(traits_);
    std::optional<MadeUpUse> use;
    std::optional<torch::jit::Stack> truths;
    if (traits_.sizing != Traits::Sizing::kNone && !call.operands().empty() && !count_to_read_back()) {
      use = choose_size(call, traits_.sizing);
      truths = call.run_on_cpu();
      if (!truths) use = MadeUpUse::kOtherSize;
      if (truths && traits_.sizing != Traits::Sizing::kByCounts) frame.count = rows_of(call, *truths);
    }

    lock.unlock();
    if (traits_.is_product) value_listeners.on_product(schema, std::span(*stack).last(schema.arguments().size()));
    kernel_.callBoxed(operation, keys, stack);  // It allocates exactly what it would without this layer.
    const std::span results = std::span(*stack).last(schema.returns().size());
    if (truths) correct_sizes(results, *truths, schema);
    lock.lock();

    const bool reads_status = is_within_factorization() && call.origin() == Origin::kMadeUp;
    const bool has_read = !call.operands().empty() && results.size() == 1 && !reads_status;
    if (has_read && results[0].isScalar()) use = read_number(call, results[0]);
    const bool is_download = has_read && traits_.name == "copy_" && results[0].toTensor().is_cpu();
    const bool is_listed = is_download && !download(call.operands().front(), results[0].toTensor()) &&
                           frame.caller == nullptr && value_listeners.is_copying_for_list();
    const std::vector<const c10::StorageImpl*> known = call.note_results(results);
    if (frame.caller != nullptr) frame.caller->known.insert(frame.caller->known.end(), known.begin(), known.end());
    if (frame.caller == nullptr) note_known_to_sparse_kernel(known);
    lock.unlock();

    // What a kernel reads for its own checks is no business of the script's.
    if (use && (frame.caller == nullptr || *use >= MadeUpUse::kLargestSize)) report(*use, call, results);
    if (is_listed && ranking_of(call) > 0) on_made_up(MadeUpUse::kMany, ranking_of(call), 0);
    if (is_listed && ranking_of(call) == 0) report_host_read(results[0].toTensor(), HostOrigin::kMadeUp);
    report_libraries();
  }

 private:
  [[nodiscard]] static std::int64_t rows_of(const KernelCall& call, const torch::jit::Stack& truths) {
    const at::Tensor& first = truths.front().toTensor();
    const bool has_dimension = call.arguments().size() > 1 && call.arguments()[1].isInt();
    return first.dim() > 0 ? first.size(has_dimension ? call.arguments()[1].toInt() : 0) : 0;
  }

  [[nodiscard]] static std::int64_t ranking_of(KernelCall& call) {
    const auto& contents = call.operands().front().contents;
    return contents && contents->origin == Origin::kRanked ? contents->ranking : 0;
  }

  static void report(MadeUpUse use, KernelCall& call, std::span<c10::IValue> results) {
    const bool is_number = results[0].isScalar() && !results[0].isComplexDouble();
    const int answer = on_made_up(use, ranking_of(call), is_number ? results[0].toScalar().toDouble() : 0);
    if (use == MadeUpUse::kFlag && answer >= 0) results[0] = answer != 0;
  }

  void report_libraries() const {
    if (traits_.name == "_cudnn_rnn") value_listeners.on_recurrent_layer();
    if (traits_.name.starts_with("_fft_")) value_listeners.on_fourier_transform();
  }

  c10::SafeKernelFunction kernel_;
  Traits traits_;
};

}  // namespace

void start_value_layer(null_gpu::Taps& taps, const ValueListeners& listeners) {
  value_listeners = listeners;
  taps.on_launch = forget_what_kernel_may_write;
  taps.count_read_back = [] {
    return Frame::innermost != nullptr ? count_to_read_back().value_or(0) : count_for_sparse_kernel();
  };
  taps.on_graph = follow_graph;
  wrap_new_kernels();
  wrap_sparse_kernels(taps.on_allowance);
}

void wrap_new_kernels() {
  static auto* wrapped = new std::unordered_set<c10::OperatorName>;
  if (value_listeners.on_recurrent_layer == nullptr) return;
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto operation = dispatcher.findSchema(name);
    if (operation && Traits::is_followed(*operation, c10::DispatchKey::CUDA) && wrapped->insert(name).second) {
      wrap_kernel<Followed>(*operation, c10::DispatchKey::CUDA);
    }
  }
}

}  // namespace memcast
