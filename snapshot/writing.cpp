#include <fmt/format.h>

#include "snapshot/pickle/writer.h"
#include "snapshot/snapshot.h"

namespace memcast {
namespace {

class SnapshotWriter {
 public:
  explicit SnapshotWriter(const Snapshot& snapshot) : snapshot_(snapshot) {}

  std::string write() && {
    out_.dict([&] {
      truth(kPredictedKey, snapshot_.is_predicted);
      out_.text("allocator_settings");
      out_.dict([&] { text("PYTORCH_CUDA_ALLOC_CONF", snapshot_.settings); });
      list("segments", [&] {
        for (std::int64_t device = 0; const Snapshot::Card& card : snapshot_.cards) {
          for (const Snapshot::Segment& each : card.segments) out_.dict([&] { write_segment(each, device); });
          ++device;
        }
      });
      list("device_traces", [&] {
        for (const Snapshot::Card& card : snapshot_.cards) out_.list([&] { write_events(card.events); });
      });
    });
    return std::move(out_).finish();
  }

 private:
  void number(std::string_view key, std::int64_t value) { out_.text(key), out_.number(value); }
  void truth(std::string_view key, bool value) { out_.text(key), out_.truth(value); }
  void text(std::string_view key, std::string_view value) { out_.text(key), out_.text(value); }
  void list(std::string_view key, const pickle::Writer::Contents& items) { out_.text(key), out_.list(items); }

  void write_frame(const Snapshot::Frame& frame) {
    text("filename", frame.file);
    number("line", frame.line);
    text("name", frame.function);
  }

  void write_stack(std::size_t stack) {
    out_.text("frames");
    out_.once(fmt::format("stack {}", stack), [&] {
      out_.list([&] {
        for (const std::size_t frame : snapshot_.stacks[stack])
          out_.once(fmt::format("frame {}", frame), [&] { out_.dict([&] { write_frame(snapshot_.frames[frame]); }); });
      });
    });
  }

  void write_block(const Snapshot::Block& block, std::string_view state) {
    out_.dict([&] {
      number("address", block.address);
      number("size", block.bytes);
      number("requested_size", block.requested);
      text("state", state);
      write_stack(block.stack);
    });
  }

  void write_segment(const Snapshot::Segment& segment, std::int64_t device) {
    Bytes allocated = 0;
    Bytes active = 0;
    Bytes requested = 0;
    Snapshot::Address next = segment.address;
    const auto write_gap = [&](Snapshot::Address end) {
      if (end > next) write_block({next, end - next}, "inactive");
    };
    list("blocks", [&] {
      for (const Snapshot::Block& block : segment.blocks) {
        write_gap(block.address);
        write_block(block, block.is_held ? "active_awaiting_free" : "active_allocated");
        next = block.address + block.bytes;
        allocated += block.is_held ? 0 : block.bytes;
        active += block.bytes;
        requested += block.requested;
      }
      write_gap(segment.address + segment.bytes);
    });
    number("device", device);
    number("address", segment.address);
    number("total_size", segment.bytes);
    number("allocated_size", allocated);
    number("active_size", active);
    number("requested_size", requested);
    number("stream", segment.stream);
    text("segment_type", segment.is_small ? "small" : "large");
    list("segment_pool_id", [&] { out_.number(0), out_.number(0); });
    truth("is_expandable", segment.is_expandable);
    write_stack(0);
  }

  void write_events(const std::vector<Snapshot::Event>& events) {
    for (const Snapshot::Event& event : events) {
      out_.dict([&] {
        const bool has_failed = event.action == Snapshot::Action::kOutOfMemory;
        text("action", names_of(event.action)[static_cast<std::size_t>(event.action)]);
        number(has_failed ? "device_free" : "addr", has_failed ? event.free_on_card : event.address);
        number("size", event.bytes);
        number("stream", event.stream);
        if (event.microseconds != 0) number("time_us", event.microseconds);
        write_stack(event.stack);
      });
    }
  }

  const Snapshot& snapshot_;
  pickle::Writer out_;
};

}  // namespace

std::string to_pickle(const Snapshot& snapshot) { return SnapshotWriter(snapshot).write(); }

}  // namespace memcast
