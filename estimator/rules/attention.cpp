// CUDA's choice of attention kernel: flash where it can, then the memory-efficient one, then written-out math.
// cuDNN's own comes first on some cards. Elsewhere it comes after math, and runs only where the others are turned off.
#include <ATen/Context.h>
#include <ATen/native/transformers/attention.h>
#include <ATen/native/transformers/sdp_utils_cpp.h>

#include <algorithm>
#include <cmath>

#include "estimator/phantom/torch_release.h"
#include "estimator/rules/kit.h"

namespace memcast::rules {
namespace {

constexpr bool kQuiet = false;

bool is_half(const Tensor& tensor) { return at::isReducedFloatingType(tensor.scalar_type()); }

/// Cards with less shared memory cannot run flash attention's backward on the widest heads.
bool flash_backward_fits(const sdp::sdp_params& call) {
  const int64_t width = call.query.size(-1);
  const bool is_too_wide = (width > 192 && width <= 224) || (width > 224 && call.dropout > 0);
  return !is_too_wide || card().shared_memory_per_block >= 100 * kKiB || !sdp::input_requires_grad(call);
}

bool can_use_flash(const sdp::sdp_params& call) {
  const int64_t width = call.query.size(-1);
  return card().capability >= 80 && is_half(call.query) && sdp::check_tensor_shapes(call, kQuiet) && !call.attn_mask &&
         width <= 256 && call.key.size(-1) == width && call.value.size(-1) == width && flash_backward_fits(call) &&
         (!call.is_causal || call.query.size(-2) == call.key.size(-2)) &&
         sdp::check_batch_size_and_num_heads_dense<true>(call, kQuiet) &&
         sdp::check_nonzero_sequence_lengths_dense(call, kQuiet) &&
         sdp::check_last_dim_stride_equals_1_dense<true>(call, kQuiet);
}

bool can_use_efficient(const sdp::sdp_params& call) {
  const at::ScalarType dtype = call.query.scalar_type();
  const bool is_ampere_or_later = card().capability >= 80;
  const bool has_kernel = dtype == at::kFloat || dtype == at::kHalf || (dtype == at::kBFloat16 && is_ampere_or_later);
  // Tensor cores load 16 bytes at a time. Before Ampere they take only half precision.
  const int64_t alignment = is_half(call.query) || is_ampere_or_later ? 16 / call.query.element_size() : 1;
  const auto is_aligned = [&](const Tensor& tensor) { return tensor.size(-1) > 0 && tensor.size(-1) % alignment == 0; };
  return has_kernel && sdp::check_tensor_shapes(call, kQuiet) && call.query.size(-1) == call.key.size(-1) &&
         is_aligned(call.query) && is_aligned(call.value) && sdp::check_nonzero_sequence_lengths_dense(call, kQuiet) &&
         sdp::check_last_dim_stride_equals_1_dense<false>(call, kQuiet) &&
         (modelled_release().groups_queries_in_efficient_attention
              ? sdp::check_batch_size_and_num_heads_dense<true>(call, kQuiet)
              : sdp::check_batch_size_and_num_heads_dense<false>(call, kQuiet));
}

bool tries_cudnn_first() {
  return modelled_release().prefers_cudnn_attention &&
         (card().capability == 90 || card().capability == 100 || card().capability == 103);
}

/// cuDNN rounds dropout to sixteenths, and has a backward for few pairs of wide heads.
bool is_within_cudnn_limits(const sdp::sdp_params& call) {
  const int64_t keys = call.query.size(-1);
  const int64_t values = call.value.size(-1);
  const bool has_backward =
      std::max(keys, values) <= 128 || (keys == 256 && values == 256) || (keys == 192 && values == 128);
  return !modelled_release().has_cudnn_attention_limits ||
         (std::fmod(call.dropout, 1.0 / 16) == 0 && (has_backward || !sdp::input_requires_grad(call)));
}

bool can_use_cudnn(const sdp::sdp_params& call) {
  const bool takes_wide_heads = card().capability == 90 || tries_cudnn_first();
  const auto fits = [&](const Tensor& tensor) {
    return tensor.size(-1) % 8 == 0 && tensor.size(-1) <= (takes_wide_heads ? 256 : 128);
  };
  return card().capability >= 80 && is_half(call.query) && sdp::check_tensor_shapes(call, kQuiet) && fits(call.query) &&
         fits(call.value) && is_within_cudnn_limits(call) && call.key.size(-2) > 1 &&
         sdp::check_attn_mask_shape(call, kQuiet) && sdp::check_nonzero_sequence_lengths_dense(call, kQuiet) &&
         sdp::check_last_dim_stride_equals_1_dense<true>(call, kQuiet) &&
         sdp::check_batch_size_and_num_heads_dense<true, false>(call, kQuiet);
}

bool can_use(sdp::SDPBackend kernel, const sdp::sdp_params& call) {
  const at::Context& settings = at::globalContext();
  switch (kernel) {
    case sdp::SDPBackend::flash_attention:
      return settings.userEnabledFlashSDP() && can_use_flash(call);
    case sdp::SDPBackend::efficient_attention:
      return settings.userEnabledMemEfficientSDP() && can_use_efficient(call);
    case sdp::SDPBackend::cudnn_attention:
      return settings.userEnabledCuDNNSDP() && can_use_cudnn(call);
    case sdp::SDPBackend::math:
      return settings.userEnabledMathSDP();
    default:
      return false;
  }
}

int64_t choose_kernel(const Tensor& query, const Tensor& key, const Tensor& value, const std::optional<Tensor>& mask,
                      double dropout, bool is_causal, std::optional<double> /*scale*/, bool groups_queries) {
  const sdp::sdp_params call{query, key, value, mask, dropout, is_causal, groups_queries};
  constexpr auto kCudnn = sdp::SDPBackend::cudnn_attention;
  if (tries_cudnn_first() && can_use(kCudnn, call)) return static_cast<int64_t>(kCudnn);
  for (const sdp::SDPBackend kernel : at::globalContext().sDPPriorityOrder()) {
    if (can_use(kernel, call)) return static_cast<int64_t>(kernel);
  }
  TORCH_CHECK(false, "no attention kernel that is turned on takes ", query.scalar_type(), " queries of ", query.sizes(),
              mask ? " with a mask" : "", " on ", card().key);
}

}  // namespace

void add_attention(RuleBook& book) {
  at::native::_fused_sdp_choice_stub.set_cuda_dispatch_ptr(choose_kernel);
  book.kernel({"_fused_sdp_choice"}, choose_kernel);
}

}  // namespace memcast::rules
