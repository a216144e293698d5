#include "report/profile/json.h"

#include <cmath>

#include "report/profile/profile_file.h"
#include "support/errors.h"

namespace memcast {

constexpr int kProfileVersion = 1;

// These are outside an unnamed namespace so that JsonWriter and JsonReader find them by their arguments.
// NOLINTBEGIN(misc-use-anonymous-namespace)

static void fields(auto& io, Is<PhaseFigures> auto& phase) {
  io.required("step", phase.step);
  io.sparse("micro_batch", phase.micro_batch);
  io.required("phase", phase.phase);
  io.required("peak_allocated_bytes", phase.peak_allocated);
  io.required("end_allocated_bytes", phase.end_allocated);
  io.required("peak_reserved_bytes", phase.peak_reserved);
}

static void fields(auto& io, Is<BytesByCategory> auto& bytes) {
  for (std::size_t index = 0; index < bytes.size(); ++index) io.sparse(names_of(Category())[index], bytes.at(index));
}

static void fields(auto& io, Is<CurvePoint> auto& point) {
  fields(io, point.place);
  io.required("edge", point.edge);
  io.required("peak_allocated_bytes", point.peak_allocated);
  io.optional("peak_reserved_bytes", point.peak_reserved);
  io.required("model_bytes", point.model);
  io.derived("non_model_bytes", point.non_model());
  io.optional("end_allocated_bytes", point.allocated);
  io.sparse("cudnn_allowance_bytes", point.cudnn_allowance);
  io.sparse("category_bytes", point.by_category);
  io.sparse("seconds", point.seconds);
}

static void fields(auto& io, Is<ModuleFigures> auto& row) {
  io.required("module", row.module);
  io.required("call", row.call);
  io.required("type", row.type);
  io.optional("leaf", row.is_leaf);
  io.required("fwd_out_bytes", row.fwd_out);
  io.required("fwd_tmp_bytes", row.fwd_tmp);
  io.required("fwd_scratch_bytes", row.fwd_scratch);
  io.required("bwd_out_bytes", row.bwd_out);
  io.required("bwd_tmp_bytes", row.bwd_tmp);
}

static void fields(auto& io, Is<Frame> auto& frame) {
  io.optional("caller", frame.caller);
  io.required("file", frame.file);
  io.required("line", frame.line);
  io.optional("function", frame.function);
  io.optional("author", frame.author);
}

static void fields(auto& io, Is<Device> auto& device) {
  io.required("name", device.name);
  io.required("null_gpu", device.is_null_gpu);
  io.required("capability", device.capability);
  io.required("multiprocessors", device.multiprocessors);
  io.required("threads_per_multiprocessor", device.threads_per_multiprocessor);
  io.required("shared_memory_per_block_bytes", device.shared_memory_per_block);
  io.required("driver", device.driver);
  io.required("cuda", device.cuda);
  io.required("cudnn", device.cudnn);
  io.required("torch", device.torch);
}

static void fields(auto& io, Is<StepFigures> auto& step) {
  io.required("step", step.step);
  io.required("peak_allocated_bytes", step.peak_allocated);
  io.required("peak_active_bytes", step.peak_active);
  io.required("peak_reserved_bytes", step.peak_reserved);
}

static void fields(auto& io, Is<Measurement> auto& measurement) {
  io.required("device", measurement.device);
  io.required("started", measurement.started);
  io.required("monitor", measurement.monitor);
  io.optional("interval_seconds", measurement.interval_seconds);
  io.required("out_of_memory_events", measurement.out_of_memory_events);
  io.required("steps", measurement.steps);
}

static void fields(auto& io, Is<Seat> auto& seat) {
  io.optional("rank", seat.rank);
  io.optional("world_size", seat.world_size);
  io.sparse("card", seat.card);
}

static void fields(auto& io, Is<RankFigures> auto& rank) {
  fields(io, rank.seat);
  io.required("peak", rank.peak);
  io.optional("fits", rank.fits);
}

static void fields(auto& io, Is<LateWork> auto& work) {
  io.required("source", work.source);
  io.optional("step", work.step);
}

static void fields(auto& io, Is<Profile> auto& profile) {
  io.derived("schema_version", kProfileVersion);
  io.required("kind", profile.kind);
  io.derived("origin", profile.origin());
  io.derived("confidence", profile.confidence());
  io.required("assumptions", profile.assumptions);
  io.optional("warnings", profile.warnings);
  io.required("setup", profile.setup);
  io.optional("measurement", profile.measurement);
  io.required("peak", profile.peak);
  io.group("peak_at", [&](auto& peak_at) {
    fields(peak_at, profile.peak.place);
    peak_at.optional("operator", profile.peak.operation);
  });
  io.required("malloc_retries", profile.malloc_retries);
  io.derived("fits", profile.fits());
  io.optional("out_of_memory", profile.out_of_memory);
  io.sparse("serving", profile.serving);
  io.optional("findings", profile.findings);
  io.optional("growth_bytes_per_step", profile.growth_per_step);
  io.optional("heavier", profile.heavier);
  io.sparse("cards_with_room", profile.cards_with_room);
  if (!std::is_const_v<std::remove_reference_t<decltype(profile)>> || !profile.ranks.empty()) {
    fields(io, profile.seat);
    io.optional("ranks", profile.ranks);
  }
  if (!profile.setup.command.empty()) {
    io.required("steps_run", profile.course.steps_run);
    io.required("ran_to_end", profile.course.ran_to_end);
    io.optional("cut_off", profile.course.is_cut_off);
    io.optional("batches_skipped", profile.course.batches_skipped);
    io.optional("covers_later_steps", profile.course.covers_later_steps);
    io.sparse("shortened", profile.course.is_shortened);
    io.sparse("steps_skipped", profile.course.steps_skipped);
    io.sparse("length_unknown", profile.course.is_length_unknown);
    io.sparse("late_work", profile.course.late_work);
  }
  io.required("phases", profile.phases);
  io.required("curve", profile.curve);
  io.required("modules", profile.modules);
  io.derived("peak_by_category", peak_by_category(profile));
  io.derived("peak_by_module", peak_by_module(profile));
  io.derived("peak_by_line", peak_by_line(profile));
  io.optional("peak_tensors", profile.alive_at_peak);
  io.derived("frames", profile.stacks.frames());
}

// NOLINTEND(misc-use-anonymous-namespace)

namespace {

Profile read_samples(const Json& document, std::string_view origin) {
  std::vector<double> times;
  std::vector<Bytes> peaks;
  const JsonReader reader(document, origin);
  reader.required("time_stamps", times);
  reader.required("mem_stats", peaks);
  if (peaks.empty() || peaks.size() != times.size()) {
    throw BadInput(fmt::format("{} has {} time stamps and {} figures", origin, times.size(), peaks.size()),
                   "It needs at least one figure, in bytes, and a time stamp for each.");
  }
  Profile profile{.kind = Kind::kSamples, .setup = {.model = std::filesystem::path(origin).filename().string()}};
  for (std::size_t index = 0; index < peaks.size(); ++index) {
    profile.curve.push_back({.peak_allocated = peaks[index], .seconds = times[index] - times.front()});
  }
  profile.peak.allocated = std::ranges::max(peaks);
  return profile;
}

/// Reports add these up, and must not overflow.
void require_countable(const Profile& profile, std::string_view origin) {
  double total = 0;
  const auto add = [&](auto... bytes) { total += (static_cast<double>(bytes) + ...); };
  for (const LiveTensor& tensor : profile.alive_at_peak) add(tensor.bytes);
  for (const ModuleFigures& row : profile.modules) {
    add(row.fwd_out, row.fwd_tmp, row.fwd_scratch, row.bwd_out, row.bwd_tmp);
  }
  for (const CurvePoint& point : profile.curve) {
    add(point.peak_allocated, point.allocated);
    std::apply(add, point.by_category);
  }
  if (total > static_cast<double>(4 * kMostBytes)) {
    throw BadInput(fmt::format("the figures in {} are too large to count", origin), "Check that it is the right file.");
  }
}

void read_stacks(Profile& profile, const Json& document, std::string_view origin) {
  const auto require_known = [&](Stack stack) {
    if (stack && *stack >= profile.stacks.frames().size())
      throw BadInput(fmt::format("{} names a frame that it lacks", origin), "Check that it is the right file.");
  };
  std::vector<Frame> frames;
  JsonReader(document, origin).optional("frames", frames);
  for (Frame& frame : frames) {
    require_known(frame.caller);
    profile.stacks.add(std::move(frame));
  }
  for (const LiveTensor& tensor : profile.alive_at_peak) require_known(tensor.stack);
}

Profile from_document(const Json& document, std::string_view origin) {
  if (document.is_object() && document.contains("mem_stats")) return read_samples(document, origin);
  require_schema(document, kProfileVersion, origin, "a memcast profile");
  if (!document.contains("curve")) {
    throw BadInput(fmt::format("{} is not a memcast profile: it has no \"curve\"", origin),
                   "`memcast estimate` and `memcast measure` write one with --json.");
  }
  Profile profile;
  JsonReader(document, origin).read(profile);
  read_stacks(profile, document, origin);
  require_countable(profile, origin);
  return profile;
}

}  // namespace

Json to_document(const Profile& profile) { return JsonWriter::write(profile); }

Profile read_profile(const std::filesystem::path& file) { return from_document(read_json_file(file), file.string()); }

Profile parse_profile(std::string_view json, std::string_view origin) {
  return from_document(parse_json(json, origin), origin);
}

std::string render_json(const Profile& profile) { return format_json(to_document(profile), 2); }

}  // namespace memcast
