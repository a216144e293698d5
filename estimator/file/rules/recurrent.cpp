// Recurrent layers.
#include <ATen/autocast_mode.h>
#include <ATen/native/RNN.h>
#include <ATen/ops/_cudnn_rnn.h>

#include "estimator/file/rules/kit.h"
#include "hardware/recurrent_sizes.h"

namespace memcast::rules {
namespace {

using at::TensorList;
using Tensors = std::vector<Tensor>;

using Cell = RecurrentCell;

RecurrentLayers layers_over(const Tensor& input, int64_t mode, int64_t hidden_size, int64_t count,
                            bool is_bidirectional) {
  const Bytes column = bytes_of(input) / std::max<int64_t>(input.size(-1), 1);
  return {static_cast<Cell>(mode), count, column * hidden_size * (is_bidirectional ? 2 : 1)};
}

Tensor time_major(const Tensor& tensor, bool is_batch_first) {
  return is_batch_first ? tensor.transpose(0, 1) : tensor;
}

// A file's weights are separate tensors, so each call copies them into one buffer, which backward keeps.
// Python's are views of such a buffer already.
std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> cudnn_rnn(const Tensor& input, const Tensors& weights,
                                                             Unused /*weights_per_layer*/, Unused /*flat*/,
                                                             const Tensor& hidden, const Tensor& cell, int64_t mode,
                                                             int64_t hidden_size, Unused /*projection*/, int64_t count,
                                                             bool is_batch_first, double dropout, bool is_training,
                                                             bool is_bidirectional) {
  at::native::check_attributes(input, weights, {hidden, cell}, true);
  TORCH_CHECK(!weights.empty() && weights[0].size(-1) == input.size(-1), "the input of a recurrent layer has ",
              input.size(-1), " features, which its weights do not take");
  TORCH_CHECK(hidden.is_contiguous() && (!cell.defined() || cell.is_contiguous()), "rnn: hx is not contiguous");
  doubt("cuDNN's reserve and workspace for a recurrent layer follow a formula");
  const bool has_dropout = is_training && dropout > 0;
  if (has_dropout)
    PhantomDevice::current().ensure_workspace(PhantomDevice::Workspace::kCudnnDropout, kCudnnDropoutState);

  const RecurrentLayers layers = layers_over(input, mode, hidden_size, count, is_bidirectional);
  const Tensor steps = time_major(input, is_batch_first).contiguous();
  at::DimVector sizes(steps.sizes());
  sizes.back() = hidden.size(-1) * (is_bidirectional ? 2 : 1);
  const Tensor output = empty_as(input, sizes);
  const Tensor last_hidden = empty_contiguous_like(hidden);
  const Tensor last_cell = cell.defined() ? empty_contiguous_like(cell) : empty_as(hidden, {0});
  int64_t elements = 0;
  for (const Tensor& weight : weights) elements += weight.numel();
  const Tensor flat_weights = PhantomDevice::current().platform().flattens_recurrent_weights
                                  ? weights[0].as_strided({elements}, {0})
                                  : empty_as(input, {elements});
  const Tensor workspace = raw_bytes(layers.workspace(bytes_of(flat_weights)));
  return {time_major(output, is_batch_first), last_hidden, last_cell,
          raw_bytes(is_training ? layers.reserve(has_dropout) : 0), flat_weights};
}

// The gradients of the weights are views of one buffer.
std::tuple<Tensor, Tensor, Tensor, Tensors> cudnn_rnn_backward(
    const Tensor& input, const Tensors& weights, Unused /*weights_per_layer*/, const Tensor& flat_weights,
    const Tensor& hidden, const Tensor& cell, const Tensor& output, const Tensor& output_gradient,
    const Tensor& hidden_gradient, const Tensor& cell_gradient, int64_t mode, int64_t hidden_size,
    Unused /*projection*/, int64_t count, bool is_batch_first, Unused /*dropout*/, bool is_training,
    bool is_bidirectional, Unused /*batch_sizes*/, Unused /*dropout_state*/, Unused /*reserve*/,
    std::array<bool, 4> wanted) {
  TORCH_CHECK(is_training, "cudnn RNN backward can only be called in training mode");
  const auto or_zeros = [](const Tensor& gradient, const Tensor& of) {
    return gradient.defined() || !of.defined() ? gradient : empty_contiguous_like(of);
  };
  const std::array given{or_zeros(output_gradient, output), or_zeros(hidden_gradient, hidden),
                         or_zeros(cell_gradient, cell)};
  const RecurrentLayers layers = layers_over(input, mode, hidden_size, count, is_bidirectional);
  std::tuple<Tensor, Tensor, Tensor, Tensors> gradients;
  auto& [of_input, of_hidden, of_cell, of_weights] = gradients;
  {
    const Tensor steps = time_major(input, is_batch_first).contiguous();
    const Tensor step_gradients = time_major(given[0], is_batch_first).contiguous();
    of_input = time_major(empty_contiguous_like(steps), is_batch_first);
    of_hidden = empty_contiguous_like(hidden);
    if (cell.defined()) of_cell = empty_contiguous_like(cell);
    raw_bytes(layers.workspace(bytes_of(flat_weights)));
  }
  if (!wanted[3]) return gradients;

  const Tensor steps = time_major(input, is_batch_first).contiguous();
  const Tensor flat_gradients = empty_contiguous_like(flat_weights);
  raw_bytes(layers.workspace(bytes_of(flat_weights)));
  for (int64_t start = 0; const Tensor& weight : weights) {
    of_weights.push_back(flat_gradients.narrow(0, start, weight.numel()).view(weight.sizes()));
    start += weight.numel();
  }
  return gradients;
}

/// Autocast runs cuDNN's recurrent layers in float16, whichever dtype it was given.
Tensor autocast(const Tensor& tensor) {
  const bool is_cast = at::autocast::is_autocast_enabled(at::kCUDA) && at::autocast::is_eligible(tensor, at::kCUDA);
  return is_cast ? tensor.to(at::kHalf) : tensor;
}

std::tuple<Tensor, Tensor, Tensor> run_layers(Cell kind, const Tensor& input, const Tensor& hidden, const Tensor& cell,
                                              TensorList weights, int64_t count, double dropout, bool is_training,
                                              bool is_bidirectional, bool is_batch_first) {
  const int64_t cells = count * (is_bidirectional ? 2 : 1);
  TORCH_CHECK(count > 0 && hidden.dim() == 3 && hidden.size(0) == cells, "Expected ", cells, " hidden states, but got ",
              hidden.sizes());
  const auto [output, last_hidden, last_cell, reserve, flat_weights] =
      at::_cudnn_rnn(autocast(input), c10::fmap(weights, autocast), std::ssize(weights) / cells, {}, autocast(hidden),
                     autocast(cell), static_cast<int64_t>(kind), (cell.defined() ? cell : hidden).size(2), 0, count,
                     is_batch_first, dropout, is_training, is_bidirectional, {}, {});
  return {output, last_hidden, last_cell};
}

template <Cell kKind>
void run_padded(Tensor& output, Tensor& last_hidden, const Tensor& input, const Tensor& hidden, TensorList weights,
                bool /*has_biases*/, int64_t count, double dropout, bool is_training, bool is_bidirectional,
                bool is_batch_first) {
  std::tie(output, last_hidden, std::ignore) =
      run_layers(kKind, input, hidden, {}, weights, count, dropout, is_training, is_bidirectional, is_batch_first);
}

// A packed batch has a row for each time step of each sequence, and no more is needed to size it.
template <Cell kKind>
void packed(Tensor& output, Tensor& last_hidden, const Tensor& rows, const Tensor& /*batch_sizes*/,
            const Tensor& hidden, TensorList weights, bool has_biases, int64_t count, double dropout, bool is_training,
            bool is_bidirectional) {
  run_padded<kKind>(output, last_hidden, rows, hidden, weights, has_biases, count, dropout, is_training,
                    is_bidirectional, false);
}

void padded_lstm(Tensor& output, Tensor& last_hidden, Tensor& last_cell, const Tensor& input, TensorList state,
                 TensorList weights, bool /*has_biases*/, int64_t count, double dropout, bool is_training,
                 bool is_bidirectional, bool is_batch_first) {
  std::tie(output, last_hidden, last_cell) = run_layers(Cell::kLstm, input, state.at(0), state.at(1), weights, count,
                                                        dropout, is_training, is_bidirectional, is_batch_first);
}

void packed_lstm(Tensor& output, Tensor& last_hidden, Tensor& last_cell, const Tensor& rows,
                 const Tensor& /*batch_sizes*/, TensorList state, TensorList weights, bool has_biases, int64_t count,
                 double dropout, bool is_training, bool is_bidirectional) {
  padded_lstm(output, last_hidden, last_cell, rows, state, weights, has_biases, count, dropout, is_training,
              is_bidirectional, false);
}

// The cells below are PyTorch's own kernels. `LSTMCell` and `GRUCell` use them, and so do layers in bfloat16.

std::tuple<Tensor, Tensor, Tensor> lstm_cell(const Tensor& gates, Unused /*hidden_gates*/, const Tensor& cell) {
  const Tensor kept = empty_contiguous_like(gates);
  const Tensor next_hidden = empty_contiguous_like(cell);
  return {next_hidden, empty_contiguous_like(cell), kept};
}

std::tuple<Tensor, Tensor, Tensor> lstm_cell_backward(Unused /*of_hidden*/, Unused /*of_cell*/, const Tensor& cell,
                                                      Unused /*next_cell*/, const Tensor& kept, bool has_bias) {
  const Tensor of_gates = empty_contiguous_like(kept);
  const Tensor of_cell = empty_contiguous_like(cell);
  return {of_gates, of_cell, has_bias ? of_gates.sum(0) : Tensor()};
}

constexpr int64_t kKeptByGruCell = 5;

std::tuple<Tensor, Tensor> gru_cell(Unused /*input_gates*/, Unused /*hidden_gates*/, const Tensor& hidden) {
  const Tensor kept = empty_as(hidden, {hidden.size(0), hidden.size(1) * kKeptByGruCell});
  return {empty_contiguous_like(hidden), kept};
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> gru_cell_backward(const Tensor& gradient, const Tensor& kept,
                                                                     bool has_bias) {
  const Tensor of_input_gates = empty_as(kept, {kept.size(0), kept.size(1) / kKeptByGruCell * 3});
  const Tensor of_hidden_gates = empty_contiguous_like(of_input_gates);
  const Tensor of_hidden = empty_contiguous_like(gradient);
  const Tensor of_input_bias = has_bias ? of_input_gates.sum(0) : Tensor();
  return {of_input_gates, of_hidden_gates, of_hidden, of_input_bias, has_bias ? of_hidden_gates.sum(0) : Tensor()};
}

}  // namespace

void add_recurrent(RuleBook& book) {
  using namespace at::native;  // NOLINT(google-build-using-namespace)
  lstm_cudnn_stub.set_cuda_dispatch_ptr(padded_lstm);
  lstm_packed_cudnn_stub.set_cuda_dispatch_ptr(packed_lstm);
  gru_cudnn_stub.set_cuda_dispatch_ptr(run_padded<Cell::kGru>);
  gru_packed_cudnn_stub.set_cuda_dispatch_ptr(packed<Cell::kGru>);
  rnn_tanh_cudnn_stub.set_cuda_dispatch_ptr(run_padded<Cell::kTanh>);
  rnn_tanh_packed_cudnn_stub.set_cuda_dispatch_ptr(packed<Cell::kTanh>);
  rnn_relu_cudnn_stub.set_cuda_dispatch_ptr(run_padded<Cell::kRelu>);
  rnn_relu_packed_cudnn_stub.set_cuda_dispatch_ptr(packed<Cell::kRelu>);
  book.kernel({"_cudnn_rnn"}, cudnn_rnn);
  book.kernel({"_cudnn_rnn_backward"}, cudnn_rnn_backward);
  book.mark_self_reporting({"_cudnn_rnn", "_cudnn_rnn_backward"});
  book.kernel({"_thnn_fused_lstm_cell"}, rules::lstm_cell);
  book.kernel({"_thnn_fused_lstm_cell_backward_impl"}, lstm_cell_backward);
  book.kernel({"_thnn_fused_gru_cell"}, rules::gru_cell);
  book.kernel({"_thnn_fused_gru_cell_backward"}, gru_cell_backward);
}

}  // namespace memcast::rules
