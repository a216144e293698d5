// libFuzzer targets for the parsers. MEMCAST_FUZZ_TARGET names one. Any exception but memcast's own is a fault.
#include <caffe2/serialize/inline_container.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <sstream>

#include "analysis/allocator/caching_allocator.h"
#include "analysis/analyse.h"
#include "cli/options/gate_config.h"
#include "hardware/card_choice.h"
#include "ir/archive/file_signature.h"
#include "ir/archive/private_paths.h"
#include "ir/archive/sparse_file.h"
#include "ir/archive/zip_directory.h"
#include "ir/graph/source_line.h"
#include "ir/inputs/input_binding.h"
#include "ir/inputs/input_spec.h"
#include "ir/load.h"
#include "ir/passes/recorded_names.h"
#include "ir/program/python_differences.h"
#include "report/chart.h"
#include "report/gate/gate.h"
#include "report/render.h"
#include "scheduler/allocation.h"
#include "scheduler/batch_script.h"
#include "scheduler/mpi_options.h"
#include "scheduler/node_names.h"
#include "script/launch.h"
#include "script/log/cards_in_log.h"
#include "script/log/folding.h"
#include "script/log/requests.h"
#include "snapshot/error_text.h"
#include "snapshot/to_profile.h"
#include "support/json.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast {
namespace {

void unless_refused(const std::function<void()>& action) try { action(); } catch (const Error& error) {
  format_error("error", error.what(), error.next_step());
}

std::string as_file(std::string_view bytes) {
  static const int kFile = memfd_create("input", 0);
  if (ftruncate(kFile, 0) != 0 || pwrite(kFile, bytes.data(), bytes.size(), 0) < 0) std::abort();
  return fmt::format("/proc/self/fd/{}", kFile);
}

void shapes(std::string_view text) { format_shape(parse_input_spec(text, {{"B", kMostBytes}, {"T", 7}}).shape); }

void sizes(std::string_view text) {
  unless_refused([&] { format_bytes(parse_bytes(text)); });
  unless_refused(
      [&] { gate("job", {.setup = {.total_bytes = kGiB}}, {parse_budget(text), parse_percent(text)}, nullptr); });
  unless_refused([&] { choose_card(text); });
  unless_refused([&] { bearing_settings(text); });
  unless_refused([&] { CachingAllocator(kGiB, parse_allocator_settings(text)).allocate(3 * kMiB); });
  Limits().set(text);
}

void profiles(std::string_view bytes) {
  const Profile profile = read_profile(as_file(bytes));
  if (profile.kind != Kind::kSamples) parse_profile(render_json(profile), "the JSON");
  render_terminal(profile, Colour::kOn);
  render_csv(profile);
  render_html(profile);
  render_svg(chart_of(profile));
  Profile other = profile;
  std::ranges::reverse(other.curve);
  const Comparison comparison = compare(profile, other);
  render_terminal(comparison, Colour::kOff);
  render_json(comparison);
  render_html(comparison);
  render_svg(chart_of(comparison));
  render_svg(chart_of(profile), Axis::kTime);
}

void gate_files(std::string_view bytes) {
  unless_refused([&] {
    cli::read_gate_config(as_file(bytes), {"--input-shape", "--inputs", "--gpu", "--mode", "--max-peak", "--max-growth",
                                           "--metric", "--dtype", "--steps"});
  });
  const Baseline baseline = read_baseline(as_file(bytes));
  render_baseline(baseline);
  GateReport report;
  for (const auto& [name, entry] : baseline) {
    report.jobs.push_back(gate(name, {.setup = entry.setup, .peak = {.allocated = kGiB}}, {0.9, 0.02}, &baseline));
  }
  render_terminal(report, Colour::kOff);
  render_markdown(report);
  render_json(report);
}

Program program_of_many_types() {
  torch::jit::Module module("Model");
  module.define(R"(
def forward(self, batch: Optional[Dict[str, Tensor]], past: Optional[List[Tuple[Tensor, Tensor]]], mask: Optional[Tensor],
            scale: float = 1.0, sizes: Optional[List[int]] = None, word: str = "", either: Union[Tensor, int, None] = None,
            flags: Optional[Dict[int, bool]] = None):
  return mask
)");
  const torch::jit::Method forward = module.get_method("forward");
  return {.name = "model.pt", .root = module, .schema = forward.function().getSchema(), .graph = forward.graph()};
}

/// As a file, and as options: a line for each shape, and after a `!` for each other value.
void inputs(std::string_view bytes) {
  static const Program kProgram = program_of_many_types();
  unless_refused([&] { bind_inputs(kProgram, {.shapes = {"past[0][1]=4"}, .file = as_file(bytes)}, std::nullopt); });
  InputRequest request;
  for (const std::string_view line : split(bytes, '\n')) {
    (line.starts_with('!') ? request.values : request.shapes).emplace_back(line.substr(line.starts_with('!') ? 1 : 0));
  }
  bind_inputs(kProgram, request, std::nullopt);
}

void formats(std::string_view bytes) {
  recognize_foreign(bytes, bytes.substr(bytes.size() / 2));
  const SparseFile file = parse_sparse_file(bytes, "the file");
  std::string part(64, '\0');
  for (const auto& [offset, extent] : file.extents) file.copy_extents(offset + (extent.size() / 2), part);
  if (parse_sparse_file(serialize(file), "the copy").extents != file.extents) std::abort();
}

void zip_directories(std::string_view bytes) {
  const ReadBytes read = [&](std::uint64_t offset, std::size_t most) {
    return std::string(bytes.substr(std::min(offset, bytes.size()), most));
  };
  read_zip_directory(bytes.size(), read);
  read_local_name(0, read);
}

void source_lines(std::string_view text) {
  if (without_folders(text).size() != text.size()) std::abort();
  most_telling(read_traceback(text));
  assigned_names(text);
  most_arguments_in(text);
}

void list_values(Json& value, std::vector<Json*>& values) {
  values.push_back(&value);
  if (!value.is_structured()) return;
  for (Json& item : value) list_values(item, values);
}

/// Each five bytes put one value of the document in place of another, or a number, or change a byte of a text. Random
/// bytes would seldom get past the JSON parser.
std::string edited(std::string_view text, std::string_view edits) {
  Json document = Json::parse(text);
  for (int count = 0; edits.size() >= 5 && count < 8; edits.remove_prefix(5), ++count) {
    const auto byte = [&](std::size_t index) -> std::size_t { return static_cast<unsigned char>(edits[index]); };
    std::vector<Json*> values;
    list_values(document, values);
    Json& target = *values[((byte(1) * 256) + byte(2)) % values.size()];
    const Json source = *values[((byte(3) * 256) + byte(4)) % values.size()];
    if (byte(0) % 4 == 0) {
      target = static_cast<std::int64_t>((byte(3) - 128) << (byte(4) % 64));
    } else if (byte(0) % 4 == 1 && target.is_string() && !target.get<std::string>().empty()) {
      auto& letters = target.get_ref<std::string&>();
      letters[((byte(0) / 4 * 256) + byte(3)) % letters.size()] = static_cast<char>(byte(4) % 128);
    } else {
      target = source;
    }
  }
  return on_one_line(document);
}

/// The first byte picks the JSON record of MEMCAST_FUZZ_ARCHIVE that the others edit.
void exported(std::string_view bytes) {
  if (bytes.empty()) return;
  static caffe2::serialize::PyTorchStreamReader original(
      std::getenv("MEMCAST_FUZZ_ARCHIVE"));  // NOLINT(concurrency-mt-unsafe)
  std::string archive;
  caffe2::serialize::PyTorchStreamWriter writer([&](const void* part, std::size_t count) {
    archive.append(static_cast<const char*>(part), count);
    return count;
  });
  for (const std::string& name : original.getAllRecords()) {
    if (name.starts_with('.') || name == "byteorder") continue;  // The writer adds its own.
    const auto [stored, count] = original.getRecord(name);
    std::string contents(static_cast<const char*>(stored.get()), count);
    if (name.ends_with(bytes[0] % 8 == 0 ? "weights_config.json" : "model.json")) {
      contents = edited(contents, bytes.substr(1));
    }
    writer.writeRecord(name, contents.data(), contents.size());
  }
  writer.writeEndOfFile();
  bind_inputs(load_program(as_file(archive)), {}, std::nullopt);
}

void schedulers(std::string_view text) {
  const auto lay_out = [](const scheduler::Request& request) {
    const scheduler::Allocation job = scheduler::allocate(request, std::nullopt);
    scheduler::variables_of_job(request, job, 1);
    scheduler::variables_of_slurm_task(request, job, job.tasks() - 1);
    scheduler::allocate(scheduler::within_job({.nodes = 1}, request), 8);
  };
  const std::vector<std::string_view> words = split(text, ' ');
  scheduler::interpreter_of(scheduler::with_plain_line_ends(text));
  unless_refused([&] { scheduler::names_in(text); });
  unless_refused([&] { lay_out(scheduler::request_of_batch_script(text, "job.sh")); });
  lay_out(scheduler::request_of_mpirun({words.begin(), words.end()}, [](const std::string& path) { return path; }));
}

void script_logs(std::string_view bytes) {
  const Job job;
  std::istringstream stream{std::string(bytes)};
  const CardLog log{{}, log_of_card(Log(fold_repeated_steps(stream, 0)), 0)};
  std::ignore = requests_in(log.log);
  render_terminal(analyse(recording_of(log, {{"python"}}, job), job.card, {}, {.usable = 3 * kMiB}), Colour::kOff);
}

void snapshots(std::string_view bytes) {
  std::istringstream stream{std::string(bytes)};
  const Snapshot snapshot = read_snapshot(stream, "the file");
  to_pickle(snapshot);
  const Profile profile = profile_of(snapshot, "the file");
  parse_profile(render_json(profile), "the JSON");
  render_terminal(profile, Colour::kOff);
  render_html(profile);
}

void memory_errors(std::string_view text) {
  if (const auto error = find_memory_error(text)) render_terminal(*error, Colour::kOff), render_json(*error);
}

}  // namespace
}  // namespace memcast

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t count) {
  static const std::map<std::string, void (*)(std::string_view)> kTargets{{"shapes", memcast::shapes},
                                                                          {"sizes", memcast::sizes},
                                                                          {"profiles", memcast::profiles},
                                                                          {"gate_files", memcast::gate_files},
                                                                          {"inputs", memcast::inputs},
                                                                          {"formats", memcast::formats},
                                                                          {"exported", memcast::exported},
                                                                          {"zip_directories", memcast::zip_directories},
                                                                          {"source_lines", memcast::source_lines},
                                                                          {"schedulers", memcast::schedulers},
                                                                          {"script_logs", memcast::script_logs},
                                                                          {"snapshots", memcast::snapshots},
                                                                          {"memory_errors", memcast::memory_errors}};
  static const auto kTarget = kTargets.at(std::getenv("MEMCAST_FUZZ_TARGET"));  // NOLINT(concurrency-mt-unsafe)
  memcast::unless_refused([&] { kTarget({bytes, count}); });
  return 0;
}
