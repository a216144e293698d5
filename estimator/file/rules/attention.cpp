// CUDA's choice of attention kernel: flash where it can, then the memory-efficient one, then written-out math.
// cuDNN's own comes first on some cards, from 9.15.1 on. Elsewhere it comes after math, and runs only where the others
// are turned off.
#include <ATen/Context.h>
#include <ATen/native/transformers/attention.h>
#include <ATen/native/transformers/sdp_utils_cpp.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

constexpr bool kQuiet = false;

/// What a kernel needs of a call, and whether this one has it.
struct Need {
  bool is_met = false;
  const char* text = "";
};

/// The first need that is not met, or nothing.
using Obstacle = std::optional<std::string_view>;

Obstacle first_unmet(std::initializer_list<Need> needs) {
  const Need* unmet = std::ranges::find(needs, false, &Need::is_met);
  return unmet != needs.end() ? Obstacle(unmet->text) : std::nullopt;
}

long cudnn_version() { return PhantomDevice::current().platform().cudnn_version; }

/// A batch and a head are each a dimension of the launch's grid.
bool fits_grid(const sdp::sdp_params& call) {
  constexpr int64_t kLongestGrid = 65'535;
  return std::max(call.query.size(0), call.query.size(1)) <= kLongestGrid;
}

template <bool kTakesGroups, bool kNeedsEqualHeads = true>
bool has_matching_heads(const sdp::sdp_params& call) {
  const bool has_one_key_head = call.key.size(1) == 1 && call.value.size(1) == 1 &&
                                call.key.size(0) == call.query.size(0) && call.value.size(0) == call.query.size(0);
  return (modelled_release().broadcasts_one_key_head && has_one_key_head) ||
         sdp::check_batch_size_and_num_heads_dense<kTakesGroups, kNeedsEqualHeads>(call, kQuiet);
}

/// Cards with less shared memory cannot run flash attention's backward on the widest heads.
bool flash_backward_fits(const sdp::sdp_params& call) {
  const int64_t width = call.query.size(-1);
  const bool is_too_wide = (width > 192 && width <= 224) || (width > 224 && call.dropout > 0);
  return !is_too_wide || card().shared_memory_per_block >= 100 * kKiB || !sdp::input_requires_grad(call);
}

Obstacle obstacle_to_flash(const sdp::sdp_params& call) {
  const int64_t width = call.query.size(-1);
  return first_unmet({
      {card().capability >= 80, "a card from Ampere on"},
      {is_half(call.query), "half precision"},
      {!call.attn_mask, "a call without a mask"},
      {width <= 256 && call.key.size(-1) == width && call.value.size(-1) == width, "heads of one width, up to 256"},
      {flash_backward_fits(call), "narrower heads on this card"},
      {!call.is_causal || call.query.size(-2) == call.key.size(-2), "as many keys as queries when it is causal"},
      {has_matching_heads<true>(call), "matching batches and heads, or enable_gqa"},
      {!modelled_release().limits_flash_attention_to_grid || fits_grid(call), "at most 65,535 batches and heads"},
      {sdp::check_last_dim_stride_equals_1_dense<true>(call, kQuiet), "a last dimension of stride 1"},
  });
}

Obstacle obstacle_to_efficient(const sdp::sdp_params& call) {
  const at::ScalarType dtype = call.query.scalar_type();
  const bool is_ampere_or_later = card().capability >= 80;
  // Tensor cores load 16 bytes at a time. Before Ampere they take only half precision.
  const int64_t alignment = is_half(call.query) || is_ampere_or_later ? 16 / call.query.element_size() : 1;
  const auto has_aligned_rows = [&](const Tensor& tensor) {
    return tensor.size(-1) > 0 && tensor.size(-1) % alignment == 0;
  };
  const auto starts_aligned = [&](const Tensor& tensor) {
    return !modelled_release().needs_aligned_attention || !is_ampere_or_later || tensor.numel() == 0 ||
           tensor.storage_offset() % alignment == 0;
  };
  return first_unmet({
      {dtype == at::kFloat || dtype == at::kHalf || (dtype == at::kBFloat16 && is_ampere_or_later),
       "float32, float16 or, from Ampere on, bfloat16"},
      {call.query.size(-1) == call.key.size(-1) && has_aligned_rows(call.query) && has_aligned_rows(call.value),
       "heads whose width is a multiple of 16 bytes"},
      {starts_aligned(call.query) && starts_aligned(call.key) && starts_aligned(call.value),
       "tensors that start at a multiple of 16 bytes"},
      {sdp::check_last_dim_stride_equals_1_dense<false>(call, kQuiet), "a last dimension of stride 1"},
      {modelled_release().groups_queries_in_efficient_attention ? has_matching_heads<true>(call)
                                                                : has_matching_heads<false>(call),
       "as many batches and heads of keys as of queries"},
  });
}

bool is_data_centre_card_from_hopper_on() { return card().capability / 10 == 9 || card().capability / 10 == 10; }

/// It has a backward for few pairs of wide heads.
bool cudnn_takes_widths(const sdp::sdp_params& call) {
  const int64_t keys = call.query.size(-1);
  const int64_t values = call.value.size(-1);
  if (keys % 8 != 0 || values % 8 != 0 || std::max(keys, values) > 256) return false;
  if (std::max(keys, values) <= 128) return true;
  if (!modelled_release().limits_cudnn_attention_widths) return card().capability == 90;
  const bool has_backward = (keys == 256 && values == 256) || (keys == 192 && values == 128);
  return is_data_centre_card_from_hopper_on() && (has_backward || !sdp::input_requires_grad(call));
}

bool cudnn_takes_dropout(const sdp::sdp_params& call) {
  const bool is_broken = cudnn_version() > 91100 && cudnn_version() < 91400;
  const bool is_rounded = modelled_release().limits_cudnn_attention_dropout && std::fmod(call.dropout, 1.0 / 16) != 0;
  return call.dropout == 0 || (!is_broken && !is_rounded && call.query.size(-2) > 1);
}

bool cudnn_takes(const sdp::sdp_params& call) {
  if (modelled_release().avoids_cudnn_decoding_on_blackwell && card().capability >= 100 && call.query.size(-2) == 1)
    return false;
  return card().capability >= 80 && is_half(call.query) && cudnn_takes_widths(call) && cudnn_takes_dropout(call) &&
         call.key.size(-2) > 1 && (!modelled_release().limits_cudnn_attention_to_grid || fits_grid(call)) &&
         sdp::check_attn_mask_shape(call, kQuiet) && sdp::check_last_dim_stride_equals_1_dense<true>(call, kQuiet) &&
         has_matching_heads<true, false>(call);
}

/// What every fused kernel needs.
bool is_plain(const sdp::sdp_params& call) {
  return sdp::check_tensor_shapes(call, kQuiet) && sdp::check_nonzero_sequence_lengths_dense(call, kQuiet);
}

bool can_use(sdp::SDPBackend kernel, const sdp::sdp_params& call) {
  const at::Context& settings = at::globalContext();
  switch (kernel) {
    case sdp::SDPBackend::flash_attention:
      return settings.userEnabledFlashSDP() && is_plain(call) && !obstacle_to_flash(call);
    case sdp::SDPBackend::efficient_attention:
      return settings.userEnabledMemEfficientSDP() && is_plain(call) && !obstacle_to_efficient(call);
    case sdp::SDPBackend::cudnn_attention:
      return settings.userEnabledCuDNNSDP() && is_plain(call) && cudnn_takes(call);
    case sdp::SDPBackend::math:
      return settings.userEnabledMathSDP();
    default:
      return false;
  }
}

std::string why_none_is_fused(const sdp::sdp_params& call) {
  if (!is_plain(call)) return "the fused kernels need queries, keys and values of four dimensions, none of them empty";
  return fmt::format("flash needs {}, and the efficient kernel {}{}", obstacle_to_flash(call).value_or(""),
                     obstacle_to_efficient(call).value_or(""),
                     is_data_centre_card_from_hopper_on() && cudnn_takes(call)
                         ? ". A PyTorch with cuDNN 9.15.1 or later would fuse it: see --cudnn"
                         : "");
}

void note_math(const sdp::sdp_params& call) {
  PhantomDevice& device = PhantomDevice::current();
  const bool is_wanted = !at::globalContext().userEnabledMemEfficientSDP();
  const std::string why = is_wanted ? "the memory-efficient kernel is turned off" : why_none_is_fused(call);
  if (!is_wanted) device.warn("attention falls back to the math kernel, which writes out every score: " + why);
  device.note_math_attention(why);
}

int64_t choose_kernel(const Tensor& query, const Tensor& key, const Tensor& value, const std::optional<Tensor>& mask,
                      double dropout, bool is_causal, std::optional<double> /*scale*/, bool groups_queries) {
  const sdp::sdp_params call{query, key, value, mask, dropout, is_causal, groups_queries};
  constexpr auto kCudnn = sdp::SDPBackend::cudnn_attention;
  const bool tries_cudnn_first = cudnn_version() > 91500 && is_data_centre_card_from_hopper_on();
  if (tries_cudnn_first && can_use(kCudnn, call)) return static_cast<int64_t>(kCudnn);
  for (const sdp::SDPBackend kernel : at::globalContext().sDPPriorityOrder()) {
    if (!can_use(kernel, call)) continue;
    if (kernel == sdp::SDPBackend::math) note_math(call);
    return static_cast<int64_t>(kernel);
  }
  C10_THROW_ERROR(Error, c10::str("no attention kernel that is turned on takes ", query.scalar_type(), " queries of ",
                                  query.sizes(), mask ? " with a mask" : "", " on ", card().key));
}

}  // namespace

void add_attention(RuleBook& book) {
  at::native::_fused_sdp_choice_stub.set_cuda_dispatch_ptr(choose_kernel);
  book.kernel({"_fused_sdp_choice"}, choose_kernel);
}

}  // namespace memcast::rules
