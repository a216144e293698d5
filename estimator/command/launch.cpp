#include "estimator/command/launch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/version.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <ranges>

#include "estimator/command/confinement/quick_reads.h"
#include "estimator/command/confinement/supervisor.h"
#include "estimator/command/failures.h"
#include "estimator/command/log/findings.h"
#include "estimator/command/log/recording_from_log.h"
#include "support/activity.h"
#include "support/files.h"
#include "support/text.h"

namespace memcast {
namespace {

namespace fs = std::filesystem;

using Variables = std::map<std::string, std::string>;

/// What may differ between two runs of one job. One with a real limit, or with batches skipped, may fail where a plain
/// one would not.
struct Liberties {
  bool skips_batches = true;
  bool enforces_limit = false;
  int cards = 1;
  bool pads = true;  ///< Where Inductor would time a product with and without padding.
};

fs::path runtime_folder() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/memcast/runtime";
  if (fs::exists(folder / "libmemcast_recorder.so")) return folder;
  throw BadInput(fmt::format("this install has no null GPU: {} is missing", folder.string()), "Install memcast again.");
}

std::string put_before(const std::string& first, const char* variable) {
  const std::string rest = environment_variable(variable);
  return rest.empty() ? first : first + ':' + rest;
}

void add_null_gpu(Variables& variables, const Job& job, const fs::path& runtime, const Liberties& liberties) {
  std::string libraries;
  for (const char* name : {"libcuda.so.1", "libnvidia-ml.so.1", "libnvrtc.so.12", "libnvrtc.so.13"}) {
    libraries += (libraries.empty() ? "" : " ") + (runtime / name).string();
  }
  const Bytes usable = job.usable_memory.value_or(job.card.total - job.card.context) - job.headroom_bytes();
  variables.merge(Variables{
      {"LD_PRELOAD", put_before(libraries, "LD_PRELOAD")},
      {"NULL_GPU_CARD", job.card.key},
      {"NULL_GPU_FIGURES", fmt::format("{} {} {}", job.card.capability, job.card.multiprocessors, job.card.total)},
      {"NULL_GPU_CONTEXT_BYTES", std::to_string(job.card.context)},
      {"NULL_GPU_LIMIT_BYTES", std::to_string(liberties.enforces_limit ? usable : kMostBytes)},
      {"USE_PYTORCH_KERNEL_CACHE", "0"},  // Keeps the empty kernels out of PyTorch's cache on disk.
      {"TORCH_DISABLE_NATIVE_JIT", "1"},  // Newer releases put Triton's kernels over some, and Triton needs a driver.
      {"CUDA_VISIBLE_DEVICES", fmt::to_string(fmt::join(std::views::iota(0, liberties.cards), ","))},
      {"MEMCAST_MAY_ADD_CARDS", job.script.cards ? "0" : "1"},
      {"MEMCAST_RANK", job.script.rank ? std::to_string(*job.script.rank) : ""},
      {"MEMCAST_ALL_RANKS", job.script.runs_all_ranks ? "1" : "0"},
      {"MEMCAST_PADS", liberties.pads ? "1" : "0"},
  });
  variables["MEMCAST_NULL_GPU"] = libraries;
}

Variables variables_for(const Job& job, Gpu gpu, const fs::path& scratch, const Liberties& liberties) {
  const std::string runtime = scratch / "runtime";
  const int steps = job.step.steps.is_stated() ? job.step.steps.value() : 0;
  Variables variables{
      {"PYTHONPATH", put_before(runtime, "PYTHONPATH")},
      {"PYTHONDONTWRITEBYTECODE", "1"},
      {"PYTHONFAULTHANDLER", "1"},
      {"PYTHONUNBUFFERED", "1"},
      {"MEMCAST_HOOKS", runtime},
      {"MEMCAST_RECORDER", runtime + "/libmemcast_recorder.so"},
      {"MEMCAST_LOGS", scratch / "logs"},
      {"MEMCAST_TORCH", TORCH_VERSION},
      {"MEMCAST_STEPS", std::to_string(job.script.runs_all_steps ? -1 : steps)},
      {"MEMCAST_SHORTENS", liberties.skips_batches && !job.script.runs_all_steps ? "1" : "0"},
      {"MEMCAST_MEASURES", gpu == Gpu::kMachines ? "1" : "0"},
      {"MEMCAST_IS_LIMITED", gpu == Gpu::kMachines || liberties.enforces_limit ? "1" : "0"},
      {"MEMCAST_NULL_GPU", ""},
  };
  // There it costs the overlay nothing, and is removed even with leave to write. A socket's path must be short, though.
  if (scratch.native().size() < 50 || job.script.permissions.writes) variables["TMPDIR"] = scratch / "tmp";
  // The Python package points the executable at its own PyTorch's libraries, and the script may have others.
  if (const std::string own = environment_variable("MEMCAST_ADDED_LIBRARY_PATH"); !own.empty()) {
    const std::string path = environment_variable("LD_LIBRARY_PATH");
    variables["LD_LIBRARY_PATH"] = path.substr(std::min(own.size() + 1, path.size()));
  }
  if (!job.allocator.empty() && !job.is_allocator_inherited) variables["PYTORCH_CUDA_ALLOC_CONF"] = job.allocator;
  if (job.allocator.empty() && !job.is_allocator_inherited) {  // As `--allocator ""` asks.
    for (const char* name : {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}) {
      if (!environment_variable(name).empty()) variables[name] = "";
    }
  }
  // These would otherwise try again and again, where they have a cache or can do without.
  if (!job.script.permissions.network)
    variables.merge(Variables{{"HF_HUB_OFFLINE", "1"}, {"WANDB_MODE", "disabled"}, {"UV_OFFLINE", "1"}});
  if (gpu == Gpu::kNull) add_null_gpu(variables, job, runtime, liberties);
  if (gpu == Gpu::kNull && !job.script.permissions.writes) {
    variables["LD_PRELOAD"] += ' ' + runtime + "/libmemcast_reads.so";
    variables[kUntouchedVariable] = scratch / kUntouchedFile;
  }
  return variables;
}

std::string read_end(const fs::path& path, std::uintmax_t most) {
  std::error_code absent;
  const std::uintmax_t size = fs::file_size(path, absent);
  std::string text(absent ? 0 : std::min(size, most), '\0');
  std::ifstream(path).seekg(-std::ssize(text), std::ios::end).read(text.data(), std::ssize(text));
  return text;
}

ScriptRun run_once(const Script& script, const Job& job, Gpu gpu, const Liberties& liberties) {
  const ScratchFolder scratch;
  const fs::path logs = scratch.path() / "logs";
  fs::create_directory(logs);
  std::ofstream(scratch.path() / kUntouchedFile) << '1';
  fs::create_directory(scratch.path() / "tmp");
  fs::create_directory_symlink(runtime_folder(), scratch.path() / "runtime");
  const Errand errand{script.words,
                      variables_for(job, gpu, scratch.path(), liberties),
                      scratch.path() / "output",
                      job.script.permissions,
                      job.limits.script_seconds,
                      script.folder};

  const Activity running("Running " + (script.title.empty() ? shell_line(script.words) : script.title));
  std::optional<Activity> progress;
  std::string shown;
  ScriptRun run{.ending = supervise(errand, scratch, [&] {
                  const std::string step = read_start(logs / "progress", 80);
                  if (step.empty() || std::exchange(shown, step) == step) return;
                  progress.reset();
                  progress.emplace(step);
                })};
  if (ScratchFolder::is_interrupted()) return run;
  run.output = read_end(errand.output, 64 * kKiB);
  run.refusal = read_end(logs / "refusal", 64 * kKiB);
  for (const fs::directory_entry& file : fs::directory_iterator(logs)) {
    if (file.path().extension() == ".cards")
      run.cards_wanted = std::max(run.cards_wanted, to_number<int>(file.path().stem().string()).value_or(0));
    if (file.path().extension() != ".log") continue;
    std::string text = read_end(file.path(), kMostBytes);
    text.resize(text.rfind('\n') + 1);  // A process may be killed while it writes.
    run.logs.emplace_back(text);
  }
  return run;
}

/// It changes the liberties to those with which the script ran.
std::vector<CardLog> run_until_it_works(const Script& script, const Job& job, Gpu gpu, Liberties& liberties) {
  for (;;) {
    ScriptRun run = run_once(script, job, gpu, liberties);
    if (std::exchange(liberties.cards, std::max(liberties.cards, run.cards_wanted)) < run.cards_wanted) continue;
    const bool has_run_out = run.has_failed() && std::ranges::any_of(run.logs, [](const Log& log) {
                               return log.number("ran_out").has_value();
                             });
    if (has_run_out && gpu == Gpu::kMachines) run.ending.code = 0;  // That is a result.
    if (has_run_out && std::exchange(liberties.enforces_limit, false)) continue;
    if (run.has_failed() && run.has(Entry::kSkipped) && std::exchange(liberties.skips_batches, false)) continue;
    return seated(logs_or_failure(std::move(run), script.words, job), job.script.rank);
  }
}

}  // namespace

std::vector<CardLog> run_script(const Script& script, const Job& job, Gpu gpu) {
  Liberties liberties{.enforces_limit = job.script.enforces_limit, .cards = job.script.cards.value_or(1)};
  std::vector<CardLog> logs = run_until_it_works(script, job, gpu, liberties);
  if (std::ranges::any_of(logs, [](const CardLog& each) { return each.log.number("has_padded").has_value(); })) {
    liberties.pads = false;
    std::ranges::move(run_until_it_works(script, job, gpu, liberties), std::back_inserter(logs));
  }
  return logs;
}

Recording recording_of(const CardLog& of_card, const Script& script, const Job& job) {
  const Log& log = of_card.log;
  Recording run = recording_from(log);
  StepOptions step{.mode = log.has(Entry::kNode) ? Mode::kTrain : Mode::kInference,
                   .steps = job.step.steps,
                   .boundaries = job.step.boundaries,
                   .runtime = Runtime::kEager};
  if (job.script.runs_all_steps) step.steps = run.course.steps_run;
  run.job = {.model = shell_line(script.words),
             .step = step,
             .command = script.words,
             .own_optimizer = "script",
             .own_loss = "script",
             .rank = job.script.rank,
             .cards = job.script.cards};
  run.seat = of_card.seat;
  add_findings(run, log, step.steps.is_stated());
  return run;
}

}  // namespace memcast
