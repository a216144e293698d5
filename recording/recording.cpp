#include "recording/recording.h"

#include <algorithm>

namespace memcast {

std::string describe(const Keeper& keeper) {
  std::string name = '`' + keeper.name + '`';
  if (keeper.hold == Keeper::Hold::kException) return "an exception in " + name;
  if (keeper.hold == Keeper::Hold::kVariable) return name;
  return keeper.name.empty() ? "a reference cycle" : "a reference cycle through " + name;
}

std::optional<Keeper> Recording::keeper_of(std::size_t storage) const {
  const Label& label = labels[storage];
  if (label.keeper && (!label.is_collected || keepers[*label.keeper].hold != Keeper::Hold::kVariable))
    return keepers[*label.keeper];
  return label.is_collected ? std::optional(Keeper{Keeper::Hold::kCycle}) : std::nullopt;
}

Bytes Recording::most_live_bytes(int last_step) const {
  Bytes live = 0;
  Bytes most = 0;
  for (std::size_t index = 0; index < trace.events.size() && position_at(index).step <= last_step; ++index) {
    live += trace.events[index].change();
    most = std::max(most, live);
  }
  return most;
}

bool Recording::uses_bfloat16() const {
  return dataflow && std::ranges::any_of(dataflow->storages(),
                                         [](const Storage& storage) { return storage.shape.dtype == "bfloat16"; });
}

const Position& Recording::position_at(std::size_t event) const {
  if (dataflow) return position_of(dataflow->vertex_at(event));
  return timeline.stretch(
      static_cast<std::size_t>(std::ranges::upper_bound(events_at_mark, event) - events_at_mark.begin()));
}

std::string Recording::operator_at(std::size_t event) const {
  return dataflow ? dataflow->graph()[dataflow->vertex_at(event)].label() : "";
}

}  // namespace memcast
