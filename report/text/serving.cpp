#include "report/text/serving.h"

#include <fmt/format.h>

#include "support/shares.h"
#include "support/text.h"

namespace memcast {

std::string format_tokens(std::int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string describe_refusal(const Serving& serving) {
  const std::string remedy =
      serving.longest_length ? fmt::format(" The longest length that would start is {}.", *serving.longest_length) : "";
  return fmt::format("{}.{}", serving.refusal.value_or(""), remedy);
}

Verdict serving_verdict(const Serving& serving, const Profile& profile) {
  const bool is_sure = profile.confidence() != Confidence::kApproximate;
  const std::string cards = (serving.cards > 1 ? fmt::format("{} of ", serving.cards) : "") + profile.setup.gpu;
  if (serving.refusal) {
    return {fmt::format("{} on {}: {} would not start", is_sure ? "Does not fit" : "Probably does not fit", cards,
                        serving.engine),
            Tone::kBad,
            {describe_refusal(serving),
             serving.longest_length
                 ? fmt::format("Give --max-model-len {}, --kv-cache-dtype fp8, or more cards.", *serving.longest_length)
                 : "Try more cards, quantized weights, or a smaller --max-num-seqs."}};
  }
  const Tone tone = is_sure ? Tone::kGood : Tone::kDoubtful;
  if (serving.kv_tokens == 0) return {fmt::format("Starts on {}, and the model keeps no KV cache", cards), tone};
  Verdict verdict{
      fmt::format("{} {} KV tokens on {}: {:.2f} requests of {} tokens at once", is_sure ? "Holds" : "Probably holds",
                  format_tokens(serving.kv_tokens), cards, serving.max_concurrency(), format_tokens(serving.length)),
      tone};
  if (serving.max_concurrency() > static_cast<double>(serving.most_sequences)) {
    verdict.details.push_back(
        fmt::format("It runs only {} at once, unless you raise --max-num-seqs.", serving.most_sequences));
  }
  return verdict;
}

Table parts_table(const Serving& serving, const Setup& setup) {
  Table table("<><");
  table.add({"Weights", format_bytes(serving.weights), serving.cards > 1 ? "each figure is for one card" : ""});
  table.add({"Peak activations", format_bytes(serving.activations), "in the server's profiling run"});
  table.add(
      {"CUDA graphs", format_bytes(serving.graphs), serving.graphs > 0 ? "with an allowance for the driver" : ""});
  table.add({"Outside PyTorch", format_bytes(serving.outside),
             serving.cards > 1 ? "allowances for the CUDA context and NCCL" : "an allowance for the CUDA context"});
  table.add({"KV cache", format_bytes(serving.cache)});
  Bytes rest = setup.total_bytes;
  for (const auto& [name, part] : kServingParts) rest -= serving.*part;
  if (rest > 0) table.add({"The rest", format_bytes(rest), "other buffers, and what the server leaves free"});
  table.add({"The card", format_bytes(setup.total_bytes)});
  return table;
}

}  // namespace memcast
