#include "script/recorder/work.h"

#include <ATen/Context.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/autograd/function.h>

#include <algorithm>
#include <mutex>

#include "recording/totals/work.h"
#include "script/recorder/journal.h"

namespace memcast {
namespace {

struct Tally {
  std::mutex mutex;
  Work step;
  Work::Counts at_last_repeat{};
  std::vector<Work> steps;
  std::int64_t products = 0;
  std::optional<c10::Stream> stream_of_products;
};

Tally& tally() {
  static auto* instance = new Tally;  // Outlives PyTorch's static destructors.
  return *instance;
}

c10::Stream stream_on(c10::Device card) { return c10::impl::VirtualGuardImpl(c10::kCUDA).getStream(card); }

class Product {
 public:
  Product(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments)
      : schema_(schema), arguments_(arguments) {}

  /// The operand whose dtype decides the rate, and the count.
  [[nodiscard]] std::pair<at::Tensor, double> operations() const {
    if (const at::Tensor query = tensor("query"); query.defined()) return {query, of_attention(query)};
    if (const at::Tensor weight = tensor("weight"); weight.defined()) return {weight, of_convolution(weight)};
    const char* const first = has("batch1") ? "batch1" : "mat1";
    const at::Tensor left = tensor(has(first) ? first : "self");
    const at::Tensor right = tensor(has("batch2") ? "batch2" : "mat2");
    if (!left.defined() || !right.defined()) return {};
    return {left, 2.0 * static_cast<double>(left.numel()) * static_cast<double>(right.size(-1))};
  }

 private:
  [[nodiscard]] bool has(const char* name) const { return schema_.argumentIndexWithName(name).has_value(); }

  [[nodiscard]] c10::IValue argument(const char* name) const {
    const auto index = schema_.argumentIndexWithName(name);
    return index ? arguments_[static_cast<std::size_t>(*index)] : c10::IValue();
  }

  [[nodiscard]] at::Tensor tensor(const char* name) const {
    return argument(name).isTensor() ? argument(name).toTensor() : at::Tensor();
  }

  [[nodiscard]] bool is(const char* name) const { return argument(name).isBool() && argument(name).toBool(); }

  /// Two products forward. Backward has five, since it makes the scores again.
  [[nodiscard]] double of_attention(const at::Tensor& query) const {
    const double products = schema_.name().ends_with("_backward") ? 5 : 2;
    return products * (is("is_causal") ? 1 : 2) * static_cast<double>(query.numel()) *
           static_cast<double>(tensor("key").size(-2));
  }

  /// Each element of the side that has the weights' first dimension as its channels meets one slice of them.
  [[nodiscard]] double of_convolution(const at::Tensor& weight) const {
    const double slice =
        static_cast<double>(weight.numel()) / static_cast<double>(std::max<std::int64_t>(weight.size(0), 1));
    if (has("output_mask")) {
      const c10::List<bool> wanted = argument("output_mask").toBoolList();
      const at::Tensor side = tensor(is("transposed") ? "input" : "grad_output");
      return 2 * slice * static_cast<double>(side.numel()) * ((wanted[0] ? 1 : 0) + (wanted[1] ? 1 : 0));
    }
    const at::Tensor input = tensor("self");
    if (has("output_padding")) return 2 * slice * static_cast<double>(input.numel());
    const auto strides = argument("stride").toIntVector();
    const auto paddings = argument("padding").toIntVector();
    const auto dilations = argument("dilation").toIntVector();
    auto outputs = static_cast<double>(input.size(0) * weight.size(0));
    for (std::size_t at = 0; at < strides.size(); ++at) {
      const auto dimension = static_cast<std::int64_t>(at) + 2;
      const std::int64_t reach = (dilations.at(at) * (weight.size(dimension) - 1)) + 1;
      const std::int64_t places = ((input.size(dimension) + (2 * paddings.at(at)) - reach) / strides[at]) + 1;
      outputs *= static_cast<double>(places);
    }
    return 2 * slice * outputs;
  }

  const c10::FunctionSchema& schema_;
  std::span<const c10::IValue> arguments_;
};

/// Convolutions use TF32 unless they are told not to, and other products only if they are told to.
Work::Count precision_of(const at::Tensor& operand, bool is_convolution) {
  if (operand.element_size() <= 2) return operand.element_size() == 1 ? Work::kInBytes : Work::kInHalf;
  const auto precision = at::globalContext().float32Precision(
      at::Float32Backend::CUDA, is_convolution ? at::Float32Op::CONV : at::Float32Op::MATMUL);
  return precision == at::Float32Precision::TF32 ? Work::kInTensorFloat : Work::kInFloat32;
}

std::string joined(const auto& numbers) {
  std::string text;
  for (const auto number : numbers)
    (text += text.empty() ? "" : " ") += std::to_string(static_cast<std::int64_t>(std::min<double>(number, 9e18)));
  return text;
}

}  // namespace

void count_arithmetic(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments) {
  const auto [operand, operations] = Product(schema, arguments).operations();
  if (!operand.defined() || !operand.is_cuda()) return;
  const std::scoped_lock lock(tally().mutex);
  Work::Counts& counts = tally().step.counts;
  counts.at(precision_of(operand, schema.argumentIndexWithName("weight").has_value())) += operations;
  if (torch::autograd::get_current_node() == nullptr) counts[Work::kInForward] += operations;
  ++tally().products;
  tally().stream_of_products = stream_on(operand.device());
}

Transfer::Transfer(double within_machine, double between_machines)
    : within_(within_machine), between_(between_machines) {
  const std::scoped_lock lock(tally().mutex);
  tally().step.counts[Work::kSentWithin] += within_;
  tally().step.counts[Work::kSentBetween] += between_;
  products_before_ = tally().products;
}

void Transfer::await() {
  const std::scoped_lock lock(tally().mutex);
  const auto& stream = tally().stream_of_products;
  if (stream && tally().products == products_before_ && stream_on(stream->device()) == *stream) {
    tally().step.counts[Work::kAwaitedWithin] += within_;
    tally().step.counts[Work::kAwaitedBetween] += between_;
  }
  within_ = between_ = 0;
}

void note_neighbour(int rank) {
  const std::scoped_lock lock(tally().mutex);
  tally().step.neighbours.insert(rank);
}

void count_backward_pass() {
  const std::scoped_lock lock(tally().mutex);
  ++tally().step.counts[Work::kBackwardPasses];
}

void end_work_of_step() {
  const std::scoped_lock lock(tally().mutex);
  tally().steps.push_back(std::exchange(tally().step, {}));
  tally().at_last_repeat = {};
}

void repeat_work(std::int64_t times) {
  const std::scoped_lock lock(tally().mutex);
  Work::Counts& counts = tally().step.counts;
  for (std::size_t at = 0; at < counts.size(); ++at)
    counts.at(at) += static_cast<double>(times) * (counts.at(at) - tally().at_last_repeat.at(at));
  tally().at_last_repeat = counts;
}

void state_work() {
  std::unique_lock lock(tally().mutex);
  // The first step also sets the job up, and some have an evaluation before them.
  std::vector<Work> steps = tally().steps.empty() ? std::vector{tally().step} : tally().steps;
  lock.unlock();
  if (steps.size() > 1) steps.erase(steps.begin());
  std::ranges::reverse(steps);  // Of those that are alike, a late one.
  std::ranges::stable_sort(steps, {}, &Work::arithmetic);
  const Work& usual = steps[(steps.size() - 1) / 2];
  locked([&](LogWriter& log) {
    log.fact("work", joined(usual.counts));
    log.fact("neighbours", joined(usual.neighbours));
  });
}

}  // namespace memcast
