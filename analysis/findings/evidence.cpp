#include "analysis/findings/evidence.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "support/text.h"

namespace memcast {

Evidence::Evidence(const Recording& recording, std::span<Alive> alive, std::size_t peak)
    : run(recording), lives(recording), peak_event(peak), alive_(alive) {
  std::map<std::tuple<Stack, std::optional<std::size_t>, std::string_view>, std::size_t> numbers;
  for (std::size_t id = 0; id < run.flow().storages().size(); ++id) {
    const Operation& maker = run.maker_of(id);
    const auto call = run.position_of(storage(id).made_by).call;
    const auto module = call ? std::optional(run.timeline.calls[*call].module) : std::nullopt;
    const auto [site, is_new] = numbers.try_emplace({maker.stack, module, maker.label()}, by_site_.size());
    if (is_new) by_site_.emplace_back();
    sites_.push_back(site->second);
    by_site_[site->second].push_back(id);
  }
}

Suspects Evidence::select(const std::function<bool(const Alive&)>& test) const {
  Suspects chosen;
  for (Alive& each : alive_) {
    if (!each.tensor.cause && test(each)) chosen.push_back(&each);
  }
  return chosen;
}

Suspects Evidence::select_working(const std::function<bool(std::size_t)>& test) const {
  return select([&](const Alive& each) {
    const Category category = each.tensor.category;
    const bool is_working = category >= Category::kConstants && category <= Category::kTemporaries;
    return is_working && test(each.storage);
  });
}

bool Evidence::is_idle(std::size_t id) const {
  const std::vector<Vertex>& readers = run.flow().readers(id);
  const Vertex now = run.flow().vertex_at(peak_event);
  return storage(id).made_by != now && (readers.empty() || readers.back() < now);
}

bool Evidence::is_saved_for_backward(std::size_t id) const {
  const auto is_in_backward = [&](Vertex vertex) {
    const Phase phase = run.position_of(vertex).phase;
    return phase == Phase::kBackward || phase == Phase::kRecompute;
  };
  const auto release = storage(id).released_by;
  // A tensor that a variable keeps beyond its backward pass is not alive for that.
  return release && is_in_backward(*release) && !run.labels[id].is_collected;
}

bool Evidence::are_of_one_size(std::size_t one, std::size_t other) const {
  const Storage& a = storage(one);
  const Storage& b = storage(other);
  if (!a.shape.dtype.empty()) return a.shape.elements() == b.shape.elements();
  return a.bytes == b.bytes || a.bytes == 2 * b.bytes || 2 * a.bytes == b.bytes;
}

std::string Evidence::describe(std::size_t id) const {
  const auto& [sizes, dtype] = storage(id).shape;
  return dtype.empty() ? format_bytes(storage(id).bytes) : format_tensor(sizes, dtype);
}

std::string Evidence::describe_keeper(std::size_t id) const {
  const auto keeper = run.keeper_of(id);
  return keeper && !keeper->name.empty() ? memcast::describe(*keeper) : "";
}

std::string keepers_of(const Evidence& evidence, const Suspects& tensors, std::size_t most) {
  return foremost(tensors, [&](const Alive& each) { return evidence.describe_keeper(each.storage); }, most);
}

Bytes bytes_of(const Suspects& tensors) {
  Bytes sum = 0;
  for (const Alive* each : tensors) sum += each->tensor.bytes;
  return sum;
}

std::string foremost(const Suspects& tensors, const std::function<std::string(const Alive&)>& text_of,
                     std::size_t most) {
  constexpr Bytes kNegligibleBeside = 10;
  std::map<std::string, Bytes> weights;
  for (const Alive* each : tensors) weights[text_of(*each)] += each->tensor.bytes;
  weights.erase("");
  std::vector<std::pair<std::string, Bytes>> ranked(weights.begin(), weights.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> texts;
  for (const auto& [text, bytes] : ranked | std::views::take(most)) {
    if (bytes >= ranked.front().second / kNegligibleBeside) texts.push_back(text);
  }
  return fmt::to_string(fmt::join(texts, " and "));
}

}  // namespace memcast
