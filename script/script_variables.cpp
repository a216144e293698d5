#include "script/script_variables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/version.h>

#include <algorithm>
#include <ranges>

#include "confinement/quick_reads.h"
#include "hardware/serving.h"
#include "scheduler/programs.h"
#include "support/text.h"

namespace memcast {
namespace {

namespace fs = std::filesystem;

std::string put_before(const std::string& first, const char* variable) {
  const std::string rest = environment_variable(variable);
  return rest.empty() ? first : first + ':' + rest;
}

void add_null_gpu(Variables& variables, const Job& job, const fs::path& runtime, const RunSettings& settings) {
  std::string libraries;
  for (const char* name : {"libcuda.so.1", "libnvidia-ml.so.1", "libnvrtc.so.12", "libnvrtc.so.13"}) {
    libraries += (libraries.empty() ? "" : " ") + (runtime / name).string();
  }
  const Bytes usable = job.usable_memory.value_or(job.card.total - job.card.context) - job.headroom_bytes();
  const auto [context, kernels, nccl, late_nccl, graph] =
      serving_allowances(job.card, job.usable_memory, job.script.nccl_memory);
  variables.merge(Variables{
      {"MEMCAST_SERVING_ALLOWANCES", fmt::format("{} {} {} {} {}", context, kernels, nccl, late_nccl, graph)},
      {"LD_PRELOAD", put_before(libraries, "LD_PRELOAD")},
      {"NULL_GPU_CARD", job.card.key},
      {"NULL_GPU_FIGURES", fmt::format("{} {} {}", job.card.capability, job.card.multiprocessors, job.card.total)},
      {"NULL_GPU_CONTEXT_BYTES", std::to_string(job.card.context)},
      {"NULL_GPU_LIMIT_BYTES", std::to_string(settings.enforces_limit ? usable : kMostBytes)},
      {"USE_PYTORCH_KERNEL_CACHE", "0"},  // Keeps the empty kernels out of PyTorch's cache on disk.
      {"TORCH_DISABLE_NATIVE_JIT", "1"},  // Newer releases put Triton's kernels over some, and Triton needs a driver.
      {"CUDA_VISIBLE_DEVICES", fmt::to_string(fmt::join(std::views::iota(0, settings.cards), ","))},
      {"MEMCAST_MAY_ADD_CARDS", job.script.cards ? "0" : "1"},
      {"MEMCAST_CARDS", job.script.cards ? std::to_string(*job.script.cards) : ""},
      {"MEMCAST_RANK", job.script.rank ? std::to_string(*job.script.rank) : ""},
      {"MEMCAST_ALL_RANKS", job.script.runs_all_ranks ? "1" : "0"},
      {"DISABLE_SAFETENSORS_CONVERSION", "1"},  // transformers would ask the Hub to convert a repository.
      {"MEMCAST_PADS", settings.pads ? "1" : "0"},
      {"MEMCAST_STANDS_IN", settings.stands_in ? "1" : "0"},
  });
  variables["MEMCAST_NULL_GPU"] = libraries;
}

void add_allocator_settings(Variables& variables, const std::string& settings) {
  if (!settings.empty()) {
    variables["PYTORCH_CUDA_ALLOC_CONF"] = settings;
    return;
  }
  for (const char* name : {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}) {  // As `--allocator ""` asks.
    if (!environment_variable(name).empty()) variables[name] = "";
  }
}

}  // namespace

fs::path cache_folder() {
  if (const std::string own = environment_variable("MEMCAST_CACHE"); !own.empty()) return fs::absolute(own);
  const fs::path shared = environment_variable("XDG_CACHE_HOME");
  return (shared.is_absolute() ? shared : fs::path(environment_variable("HOME")) / ".cache") / "memcast";
}

Variables variables_for(const Job& job, const RunSettings& settings, const fs::path& scratch) {
  const Gpu gpu = settings.gpu;
  const std::string runtime = scratch / "runtime";
  const int steps = job.step.steps.is_stated() ? job.step.steps.value() : 0;
  Variables variables{
      {"PYTHONPATH", put_before(runtime, "PYTHONPATH")},
      {"PATH", put_before(scratch / scheduler::kOnPath, "PATH")},
      {"PYTHONDONTWRITEBYTECODE", "1"},
      {"PYTHONFAULTHANDLER", "1"},
      {"PYTHONUNBUFFERED", "1"},
      {"MEMCAST_HOOKS", runtime},
      {"MEMCAST_CACHE", cache_folder()},
      {"MEMCAST_RECORDER", runtime + "/libmemcast_recorder.so"},
      {"MEMCAST_LOGS", scratch / "logs"},
      {"MEMCAST_TORCH", TORCH_VERSION},
      {"MEMCAST_STEPS", std::to_string(job.script.runs_all_steps ? -1 : steps)},
      {"MEMCAST_SHORTENS", settings.shortens && !job.script.runs_all_steps ? "1" : "0"},
      {"MEMCAST_MEASURES", gpu == Gpu::kMachines ? "1" : "0"},
      {"MEMCAST_IS_LIMITED", gpu == Gpu::kMachines || settings.enforces_limit ? "1" : "0"},
      {"MEMCAST_OVERLAYS", job.script.permissions.writes ? "0" : "1"},
      {"MEMCAST_NULL_GPU", ""},
  };
  if (environment_variable("PATH").empty()) variables["PATH"] += ":/bin:/usr/bin";  // As the C library would search.
  if (environment_variable("PYTHONHASHSEED").empty()) variables["PYTHONHASHSEED"] = "0";  // For the order of sets.
  // There it costs the overlay nothing, and is removed even with leave to write. A socket's path must be short, though.
  if (scratch.native().size() < 50 || job.script.permissions.writes) variables["TMPDIR"] = scratch / "tmp";
  // The Python package points the executable at its own PyTorch's libraries, and the script may have others.
  if (const std::string own = environment_variable("MEMCAST_ADDED_LIBRARY_PATH"); !own.empty()) {
    const std::string path = environment_variable("LD_LIBRARY_PATH");
    variables["LD_LIBRARY_PATH"] = path.substr(std::min(own.size() + 1, path.size()));
  }
  if (!job.is_allocator_inherited) add_allocator_settings(variables, job.allocator);
  // These would otherwise try again and again, where they have a cache or can do without.
  if (!job.script.permissions.network)
    variables.merge(Variables{{"HF_HUB_OFFLINE", "1"}, {"WANDB_MODE", "disabled"}, {"UV_OFFLINE", "1"}});
  if (gpu == Gpu::kNull) add_null_gpu(variables, job, runtime, settings);
  if (gpu == Gpu::kNull && !job.script.permissions.writes) {
    variables["LD_PRELOAD"] += ' ' + runtime + "/libmemcast_reads.so";
    variables[kUntouchedVariable] = scratch / kUntouchedFile;
  }
  return variables;
}

}  // namespace memcast
