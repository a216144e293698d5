#include "script/recorder/attention.h"

#include <ATen/Context.h>

#include "script/recorder/journal.h"
#include "script/recorder/values/observed_call.h"

namespace memcast {
namespace {

/// Only obstacles that hold on every card. PyTorch's own checks tell the rest, and only as warnings.
std::string_view obstacle(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, bool has_mask) {
  const bool is_half = at::isReducedFloatingType(query.scalar_type());
  if (!at::globalContext().userEnabledMemEfficientSDP()) return "the memory-efficient kernel is turned off";
  if (query.dim() != 4 || key.dim() != 4 || value.dim() != 4)
    return "the fused kernels need queries, keys and values of four dimensions";
  if (query.scalar_type() == at::kDouble) return "no fused kernel takes float64";
  if (query.size(1) != key.size(1) && (has_mask || !is_half))
    return "only flash takes fewer heads of keys than of queries, and it needs half precision and no mask";
  if (query.stride(-1) != 1 || key.stride(-1) != 1 || value.stride(-1) != 1)
    return "the fused kernels need a last dimension that is contiguous";
  return query.size(-1) % (is_half ? 8 : 4) != 0 ? "the width of a head is no multiple of 8" : "";
}

}  // namespace

void note_math_attention(const at::RecordFunction& call) {
  if (std::string_view(call.name()) != "aten::_scaled_dot_product_attention_math") return;
  const auto inputs = inputs_of(call);
  if (inputs.size() < 4 || inputs[0].toTensor().is_nested()) return;
  const bool has_mask = inputs[3].isTensor() && inputs[3].toTensor().defined();
  const std::string_view why = obstacle(inputs[0].toTensor(), inputs[1].toTensor(), inputs[2].toTensor(), has_mask);
  locked([&](LogWriter& log) { log.write(Entry::kMath, {log.text(why)}); });
}

}  // namespace memcast
