#include "step/loss.h"

#include <ATen/autocast_mode.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/function.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "support/errors.h"

namespace memcast {

namespace {

using torch::autograd::Node;

bool is_number(const at::Tensor& tensor) { return tensor.dim() <= 1 && tensor.numel() == 1; }

at::Tensor mean_of(const at::Tensor& tensor) { return tensor.dim() == 0 ? tensor : tensor.mean(); }

/// Looks at the nodes that `result` was computed by, back to the depth of `earliest` if there is one.
template <class Predicate>
bool any_node_behind(const at::Tensor& result, const Node* earliest, const Predicate& holds_for) {
  std::unordered_set<const Node*> seen;
  for (std::vector<const Node*> waiting{result.grad_fn().get()}; !waiting.empty();) {
    const Node* node = waiting.back();
    waiting.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    if (holds_for(*node)) return true;
    if (earliest != nullptr && node->topological_nr() <= earliest->topological_nr()) continue;
    for (const torch::autograd::Edge& edge : node->next_edges()) waiting.push_back(edge.function.get());
  }
  return false;
}

/// As a model's own loss is from the scores that it also returns.
bool is_computed_from(const at::Tensor& result, const at::Tensor& source) {
  const Node* wanted = source.grad_fn().get();
  return wanted != nullptr && any_node_behind(result, wanted, [&](const Node& node) { return &node == wanted; });
}

/// Any other number may be a mere penalty or statistic, beside which the user's loop computes the real loss.
bool is_made_by_loss_operator(const at::Tensor& output) {
  return is_number(output) && any_node_behind(output, nullptr, [](const Node& node) {
           const std::string name = node.name();
           return std::ranges::any_of(std::array{"Loss", "CrossEntropy", "LogSoftmax"},
                                      [&](const char* part) { return name.find(part) != std::string::npos; });
         });
}

/// The outputs after the first that can be trained.
struct LaterOutputs {
  std::vector<at::Tensor> numbers;
  std::vector<at::Tensor> tensors;
  bool has_loss_of_first = false;
};

LaterOutputs sort_later_outputs(std::span<const at::Tensor> outputs, bool is_tensor_first, Loss kind) {
  LaterOutputs later;
  for (const at::Tensor& output : outputs.subspan(std::min<std::size_t>(outputs.size(), 1))) {
    if (!output.requires_grad()) continue;
    const bool is_loss_of_first = is_tensor_first && is_number(output) && is_computed_from(output, outputs.front());
    if (is_loss_of_first && kind != Loss::kMean) continue;  // The user's takes its place.
    later.has_loss_of_first = later.has_loss_of_first || is_loss_of_first;
    (is_number(output) ? later.numbers : later.tensors).push_back(output);
  }
  return later;
}

at::Tensor sum_of(std::span<const at::Tensor> terms) {
  if (terms.size() == 1) return terms.front();
  at::Tensor sum = terms.front().add(0);  // As Python's `sum` starts.
  for (const at::Tensor& term : terms.subspan(1)) sum = sum.add(term);
  return sum;
}

}  // namespace

at::Tensor LossFunction::operator()(std::span<const at::Tensor> outputs) {
  const at::Tensor first = !outputs.empty() && outputs.front().requires_grad() ? outputs.front() : at::Tensor();
  const bool is_tensor_first = first.defined() && first.dim() > 0;
  auto [others, tensors, has_loss_of_first] = sort_later_outputs(outputs, is_tensor_first, kind_);
  const bool takes_first = first.defined() && !has_loss_of_first;
  const bool is_open = (is_tensor_first && takes_first) || ((is_tensor_first || !tensors.empty()) &&
                                                            std::ranges::none_of(outputs, is_made_by_loss_operator));

  const auto largest_tensor = std::ranges::max_element(tensors, {}, &at::Tensor::numel);
  const at::Tensor largest = tensors.empty() ? at::Tensor() : *largest_tensor;
  const bool prefers_largest =
      largest.defined() && is_open && (!is_tensor_first || (takes_all_ && largest.numel() > first.numel()));
  const at::Tensor& judged = prefers_largest ? largest : first;
  source_ = {.is_of_tensor = is_open,
             .may_be_scores = is_open && (judged.dim() > 1 || (largest.defined() && largest.dim() > 1)),
             .leaves_out_outputs = is_open && !tensors.empty()};

  if (takes_all_) {
    others.insert(others.end(), tensors.begin(), tensors.end());
  } else if (prefers_largest && kind_ != Loss::kMean) {
    others.push_back(largest);
  }
  if (takes_first) others.insert(others.begin(), first);
  if (others.empty()) {
    throw BadInput(fmt::format("{} cannot be trained: its first output depends on no trainable parameter", model_name_),
                   "Use --mode inference, or export it with the loss as its first output.");
  }
  std::vector<at::Tensor> terms;
  terms.reserve(others.size());
  for (const at::Tensor& output : others) terms.push_back(output.is_same(judged) ? loss_of(output) : mean_of(output));
  return sum_of(terms);
}

at::Tensor LossFunction::loss_of(const at::Tensor& output) {
  if (kind_ == Loss::kMean) return mean_of(output);
  if (output.dim() == 0) {
    throw BadInput(fmt::format("{} returns one number, which is a loss already", model_name_),
                   fmt::format("Leave out --loss {}.", name_in(kLosses, kind_)));
  }
  if (kind_ == Loss::kCrossEntropy) return cross_entropy(output);
  // Autocast narrows the output, and not the data set's targets.
  const bool is_autocast = at::autocast::is_autocast_enabled(at::kCUDA);
  return at::mse_loss(output, target_like(output.sizes(), is_autocast ? at::kFloat : output.scalar_type()));
}

const at::Tensor& LossFunction::target_like(c10::IntArrayRef shape, c10::ScalarType dtype) {
  if (!target_.defined() || target_.sizes() != shape) target_ = at::zeros(shape, at::device(at::kCUDA).dtype(dtype));
  return target_;
}

/// Three dimensions are taken for a batch of sequences, with the classes last. Otherwise they follow the batch.
at::Tensor LossFunction::cross_entropy(const at::Tensor& logits) {
  const at::Tensor rows = logits.dim() == 3 ? logits.flatten(0, 1) : logits;
  std::vector<std::int64_t> shape = rows.sizes().vec();
  shape.erase(shape.begin() + (shape.size() > 1 ? 1 : 0));
  return at::cross_entropy_loss(rows, target_like(shape, at::kLong));
}

}  // namespace memcast
