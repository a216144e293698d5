#include "analysis/allocator/repetition.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>

namespace memcast {

std::optional<Trace> with_last_step_repeated(const Trace& trace, std::size_t first_event, int times) {
  using enum Trace::Action;
  const std::span step = std::span(trace.events).subspan(first_event);
  std::map<std::size_t, Bytes> found;
  std::map<std::size_t, Bytes> left;
  std::size_t made = 0;
  for (const Trace::Event& event : step) {
    if (event.action == kAllocate) {
      left[event.storage] = event.bytes;
      ++made;
    } else if (event.action == kRelease && left.erase(event.storage) == 0) {
      found[event.storage] = event.bytes;
    }
  }
  if (!std::ranges::equal(found | std::views::values, left | std::views::values)) return std::nullopt;

  std::map<std::size_t, std::size_t> successors;
  for (auto next = left.begin(); const std::size_t storage : found | std::views::keys) {
    successors[storage] = next++->first;
  }
  Trace longer = trace;
  for (std::size_t shift = 0; times-- > 0; shift += made) {
    for (Trace::Event event : step) {
      const auto successor = successors.find(event.storage);
      event.storage = shift + (successor != successors.end() ? successor->second : event.storage + made);
      longer.events.push_back(event);
    }
  }
  return longer;
}

}  // namespace memcast
