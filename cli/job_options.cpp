#include "cli/commands.h"

namespace memcast::cli {
namespace {

// Memory settles within a few steps, and each one costs time and host memory.
constexpr int kMostSteps = 1000;

}  // namespace

void add_job_options(CLI::App& command, std::string& model, Job& job) {
  command.add_option("model", model, "A TorchScript file, scripted or traced")->required()->type_name("FILE");
  command
      .add_option("--input-shape", job.input_shapes, "8x128 or 8x128:int64, once for each tensor argument, in order")
      ->allow_extra_args(false)
      ->type_name("SHAPE");
  add_choice(command, "--mode", job.step.mode, kModes, "Train, or run forward without gradients");
  add_choice(command, "--optimizer", job.step.optimizer, kOptimizers, "In PyTorch's default, foreach form");
  command.add_option("--dtype", job.step.dtype, "Cast the weights")
      ->check(CLI::IsMember({"float32", "float16", "bfloat16", "float64"}))
      ->type_name("");
  command.add_option("--autocast", job.step.autocast, "Run forward under torch.autocast")
      ->check(CLI::IsMember({"float16", "bfloat16"}))
      ->type_name("");
  command.add_option("--steps", job.step.steps, "Optimizer state first exists in the second")
      ->check(CLI::Range(1, kMostSteps))
      ->type_name("")
      ->capture_default_str();
  command
      .add_option_function<std::string>(
          "--gpu", [&job](const std::string& name) { job.gpu = find_card(name).key; }, "`memcast gpus` lists them")
      ->type_name("CARD")
      ->default_str(job.gpu);
}

}  // namespace memcast::cli
