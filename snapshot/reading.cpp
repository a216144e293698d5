#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>
#include <unordered_map>

#include "snapshot/pickle/reader.h"
#include "snapshot/snapshot.h"
#include "support/errors.h"

namespace memcast {
namespace {

using pickle::Value;

constexpr auto kActions = std::to_array<std::string_view>({"alloc", "free_requested", "free_completed", "segment_alloc",
                                                           "segment_free", "segment_map", "segment_unmap", "oom"});

class SnapshotReader {
 public:
  SnapshotReader(std::istream& in, std::string_view origin) : document_(in, origin), origin_(origin) {}

  Snapshot read() && {
    const Value root = document_.root();
    // `torch.cuda.memory_snapshot()` gives only the segments.
    const Value segments = root.type() == Value::Type::kList ? root : document_.at(root, "segments");
    if (document_.at(root, "mem_stats").type() == Value::Type::kList) {
      throw BadInput(fmt::format("{} is a trace of PyTorchMemTracer's, and not a snapshot", origin_),
                     "Convert it first: python -m memcast.convert_trace FILE trace.json");
    }
    if (segments.type() != Value::Type::kList) refuse("has no \"segments\"");
    snapshot_.is_predicted = number(root, kPredictedKey) != 0;
    snapshot_.settings =
        document_.text(document_.at(document_.at(root, "allocator_settings"), "PYTORCH_CUDA_ALLOC_CONF"));
    for (const Value segment : document_.items(segments)) read_segment(segment);
    std::int64_t device = 0;
    for (const Value trace : document_.items(document_.at(root, "device_traces"))) {
      std::vector<Snapshot::Event>& events = card(device++).events;
      events.reserve(document_.items(trace).size());
      for (const Value event : document_.items(trace)) read_event(event, events);
    }
    return std::move(snapshot_);
  }

 private:
  [[noreturn]] void refuse(std::string_view fault) const {
    throw BadInput(fmt::format("{} is not a snapshot of PyTorch's allocator: it {}", origin_, fault),
                   "torch.cuda.memory._dump_snapshot writes one.");
  }

  [[nodiscard]] std::int64_t number(Value dict, std::string_view key) const {
    return pickle::Document::number(document_.at(dict, key));
  }

  /// All of them together can then be added up.
  Bytes size(Value dict, std::string_view key) {
    const Bytes bytes = number(dict, key);
    sum_of_sizes_ += bytes + kKiB;
    if (bytes < 0 || sum_of_sizes_ > kMostBytes / 4) refuse("has sizes that no card has");
    return bytes;
  }

  Snapshot::Card& card(std::int64_t number) {
    constexpr std::int64_t kMostCards = 128;
    if (number < 0 || number >= kMostCards) refuse("has more devices than a machine has");
    snapshot_.cards.resize(std::max(snapshot_.cards.size(), static_cast<std::size_t>(number) + 1));
    return snapshot_.cards[static_cast<std::size_t>(number)];
  }

  std::size_t frame_of(Value frame) {
    if (frame.type() != Value::Type::kDict) refuse("has a frame that is no dict");
    const auto [known, is_new] = frames_.try_emplace(frame.payload(), snapshot_.frames.size());
    if (is_new) {
      snapshot_.frames.push_back({std::string(document_.text(document_.at(frame, "filename"))),
                                  static_cast<int>(std::clamp<std::int64_t>(number(frame, "line"), 0, INT_MAX)),
                                  std::string(document_.text(document_.at(frame, "name")))});
    }
    return known->second;
  }

  std::size_t stack_of(Value owner) {
    const Value frames = document_.at(owner, "frames");
    if (document_.items(frames).empty()) return 0;
    const auto [known, is_new] = stacks_.try_emplace(frames.payload(), snapshot_.stacks.size());
    if (!is_new) return known->second;
    Snapshot::Frames stack;
    for (const Value frame : document_.items(frames)) stack.push_back(frame_of(frame));
    snapshot_.stacks.push_back(std::move(stack));
    return known->second;
  }

  void read_segment(Value entry) {
    if (document_.at(entry, "total_size").type() != Value::Type::kNumber) refuse("has a segment without a size");
    Snapshot::Segment segment{number(entry, "address"), size(entry, "total_size"), number(entry, "stream"),
                              document_.text(document_.at(entry, "segment_type")) == "small",
                              number(entry, "is_expandable") != 0};
    Snapshot::Address address = segment.address;
    for (const Value block : document_.items(document_.at(entry, "blocks"))) {
      const Bytes bytes = size(block, "size");
      const Bytes requested = size(block, "requested_size");
      const std::string_view state = document_.text(document_.at(block, "state"));
      if (state != "inactive") {
        segment.blocks.push_back(
            {address, bytes, requested > 0 ? requested : bytes, stack_of(block), state != "active_allocated"});
      }
      address += bytes;
    }
    card(number(entry, "device")).segments.push_back(std::move(segment));
  }

  /// Other actions only annotate.
  void read_event(Value entry, std::vector<Snapshot::Event>& events) {
    const auto* name = std::ranges::find(kActions, document_.text(document_.at(entry, "action")));
    if (name == kActions.end()) return;
    const auto action = static_cast<Snapshot::Action>(name - kActions.begin());
    const bool has_failed = action == Snapshot::Action::kOutOfMemory;
    // A request that fails may be of any size.
    const Bytes bytes = has_failed ? std::clamp<Bytes>(number(entry, "size"), 0, kMostBytes / 4) : size(entry, "size");
    events.push_back({action, number(entry, "addr"), bytes, number(entry, "stream"), number(entry, "time_us"),
                      stack_of(entry), has_failed ? size(entry, "device_free") : 0});
  }

  pickle::Document document_;
  std::string_view origin_;
  Snapshot snapshot_;
  std::unordered_map<std::int64_t, std::size_t> frames_;  ///< By their places in the document, as the next.
  std::unordered_map<std::int64_t, std::size_t> stacks_;
  Bytes sum_of_sizes_ = 0;
};

}  // namespace

std::span<const std::string_view> names_of(Snapshot::Action /*action*/) { return kActions; }

Snapshot read_snapshot(std::istream& in, std::string_view origin) { return SnapshotReader(in, origin).read(); }

}  // namespace memcast
