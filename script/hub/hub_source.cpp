#include "script/hub/hub_source.h"

#include "ir/inputs/input_spec.h"
#include "job/option_table.h"
#include "script/launch.h"
#include "support/json.h"
#include "support/text.h"

namespace memcast {
namespace {

/// Zero without a text.
std::int64_t count_in(const char* flag, const std::string& text, const Job& job) {
  if (text.empty()) return 0;
  const std::vector<std::int64_t> count = parse_input_spec(text, job.inputs.dimensions).shape;
  if (count.size() == 1 && count.front() > 0) return count.front();
  throw BadInput(fmt::format("{} does not take '{}'", flag, text), "Give a number from 1 on.");
}

std::int64_t count_new_tokens(const Job& job) { return count_in("--new-tokens", job.hub.new_tokens, job); }
std::int64_t count_fsdp_cards(const Job& job) {
  const bool is_spread = job.hub.replicas > 1 || job.hub.tensor_parallel > 1 || job.hub.context_parallel > 1;
  return job.hub.fsdp.empty() && is_spread ? job.hub.context_parallel : count_in("--fsdp", job.hub.fsdp, job);
}
std::int64_t count_images(const Job& job) { return count_in("--images", job.hub.images, job); }

std::vector<std::int64_t> size_of_images(const Job& job) {
  constexpr std::int64_t kLongestSide = 16'384;
  const std::string text = job.hub.image_size.empty() ? "1024x1024" : job.hub.image_size;
  std::vector<std::int64_t> size = parse_input_spec(text, job.inputs.dimensions).shape;
  if (size.size() == 2 && std::ranges::min(size) > 0 && std::ranges::max(size) <= kLongestSide) return size;
  throw BadInput(fmt::format("--image-size does not take '{}'", text),
                 fmt::format("Give the height and the width, each up to {}, as in 768x1024.", kLongestSide));
}

void refuse_hub_conflicts(const std::string& model, const Job& job) {
  const StepOptions& step = job.step;
  if (!job.hub.revision.empty() && !model.starts_with("hf:"))
    throw BadInput("--revision is for a repository", "Name the model as hf:ORG/NAME, or leave it out.");
  if (!job.hub.image_size.empty() && job.hub.images.empty())
    throw BadInput("--image-size needs images", "Add --images.");
  if (job.hub.chunked_loss && step.mode != Mode::kTrain)
    throw BadInput("--chunked-loss is for training", "Leave it out.");
  if (!job.hub.new_tokens.empty() && step.mode == Mode::kTrain) {
    throw BadInput("--new-tokens is for generate", "Add --mode inference, or leave it out.");
  }
  if ((!job.hub.lora_targets.empty() || job.hub.qlora) && job.hub.lora_rank == 0)
    throw BadInput(job.hub.qlora ? "--qlora needs a rank" : "--lora-targets needs a rank", "Add --lora-rank.");
  const std::int64_t shards = count_fsdp_cards(job);
  if (shards > 0 && step.mode != Mode::kTrain)
    throw BadInput("--fsdp is for training, and so is other parallelism", "Leave it out.");
  if (shards % job.hub.context_parallel != 0) {
    throw BadInput("the cards that split a sequence are among those that shard",
                   "Make --fsdp a multiple of --context-parallel.");
  }
  if (shards > 0 && (job.hub.qlora || step.optimizer_form == OptimizerForm::kEightBit)) {
    throw BadInput("--fsdp does not shard the tensors of bitsandbytes",
                   "Leave out one of the two, or estimate your own script: -- torchrun train.py");
  }
  if (step.optimizer_in_backward && (step.accumulate > 1 || step.clip_gradients || step.keep_gradients)) {
    throw BadInput("--optimizer-in-backward drops the gradients one by one, and another option needs them",
                   "Leave out one of the two.");
  }
}

/// What memcast_hub takes.
Json describe_request(const std::string& model, const Job& job, const JobDescription& description) {
  Json request{{"model", model},
               {"shape", description.inputs.front().shape},
               {"new_tokens", count_new_tokens(job)},
               {"lora_rank", job.hub.lora_rank},
               {"lora_targets", job.hub.lora_targets},
               {"qlora", job.hub.qlora},
               {"fsdp", count_fsdp_cards(job)},
               {"replicas", job.hub.replicas},
               {"tensor_parallel", job.hub.tensor_parallel},
               {"context_parallel", job.hub.context_parallel},
               {"cards_per_machine", job.hub.cards_per_machine},
               {"gradient_checkpointing", job.hub.gradient_checkpointing},
               {"chunked_loss", job.hub.chunked_loss},
               {"revision", job.hub.revision},
               {"images", count_images(job)},
               {"image_size", size_of_images(job)},
               {"steps_given", job.step.steps.is_stated()},
               {"runs_all_steps", job.script.runs_all_steps}};
  for (const StepOption& option : step_options()) {
    std::visit([&](const auto& value) { request[option.key] = JsonWriter::write(value); },
               option.syntax.get(description.step));
  }
  return request;
}

JobDescription describe_hub_job(const std::string& model, const Job& job) {
  JobDescription description{.model = model,
                             .inputs = {{"input_ids", shape_of_tokens(job.inputs), "int64"}},
                             .step = options_in_force(job.step)};
  description.step.runtime = Runtime::kEager;
  const auto add = [&](bool is_given, const char* name, const auto& value) {
    if (is_given) description.arguments.push_back({name, fmt::to_string(value)});
  };
  add(job.hub.gradient_checkpointing, "gradient_checkpointing", "True");
  add(job.hub.lora_rank > 0, "lora_rank", job.hub.lora_rank);
  add(!job.hub.lora_targets.empty(), "lora_targets", fmt::join(job.hub.lora_targets, ","));
  add(job.hub.qlora, "qlora", "True");
  add(!job.hub.fsdp.empty(), "fsdp", count_fsdp_cards(job));
  add(job.hub.replicas > 1, "replicas", job.hub.replicas);
  add(job.hub.tensor_parallel > 1, "tensor_parallel", job.hub.tensor_parallel);
  add(job.hub.context_parallel > 1, "context_parallel", job.hub.context_parallel);
  add(!job.hub.new_tokens.empty(), "new_tokens", count_new_tokens(job));
  add(job.hub.chunked_loss, "chunked_loss", "True");
  add(!job.hub.revision.empty(), "revision", job.hub.revision);
  add(!job.hub.images.empty(), "images",
      fmt::format("{} of {}", count_images(job), fmt::join(size_of_images(job), "x")));
  return description;
}

/// It is started with -P, which keeps it from importing a repository's files where that is the working folder.
std::string python_of_hub() {
  const std::string given = environment_variable("MEMCAST_PYTHON");
  return given.empty() ? "python3" : given;
}

/// Into memcast's cache, where the confined job finds it.
void fetch_configuration(const std::string& model, Job job) {
  job.script = {.permissions = {.network = true}};
  const Script script{.words = {python_of_hub(), "-P", "-m", "memcast_hub.fetching", model.substr(3), job.hub.revision,
                                std::to_string(count_images(job))},
                      .title = model};
  require_good_ending(ScriptProcess(script, job, {.gpu = Gpu::kMachines}).run_to_end(script), script.words.front(),
                      job);
}

}  // namespace

std::vector<std::int64_t> shape_of_tokens(const InputRequest& inputs) {
  std::vector<std::int64_t> shape;
  if (inputs.shapes.size() == 1) {
    const std::string& text = inputs.shapes.front();
    shape =
        parse_input_spec(text.substr(text.starts_with("input_ids=") ? text.find('=') + 1 : 0), inputs.dimensions).shape;
  }
  if (shape.size() == 2 && std::ranges::min(shape) > 0) return shape;
  throw BadInput("a configuration takes one shape: the batch, and the tokens in each row",
                 "Write it as --input-shape 4x2048.");
}

bool is_hub_model(const std::string& model) {
  std::error_code absent;
  return model.starts_with("hf:") || lowercase(model).ends_with(".json") ||
         (!model.empty() && std::filesystem::exists(std::filesystem::path(model) / "config.json", absent));
}

std::vector<Assumption> HubSource::record(const Job& job, const Take& take) const {
  refuse_hub_conflicts(model_, job);
  const JobDescription description = describe_hub_job(model_, job);
  if (model_.starts_with("hf:") && !is_fetched_) fetch_configuration(model_, job);
  is_fetched_ = true;
  const Script script{
      .words = {python_of_hub(), "-P", "-m", "memcast_hub", on_one_line(describe_request(model_, job, description))},
      .title = model_};
  Job own = job;
  own.script = {.runs_all_steps = true, .rank = count_fsdp_cards(job) > 0 ? std::optional(0) : std::nullopt};
  runs_.take(script, own, take, [&](const CardLog& log) {
    Recording run = recording_of(log, script, own);
    run.job = description;
    if (!job.hub.new_tokens.empty()) {
      run.warnings.emplace_back(
          "this is transformers' generate. For vLLM, give `-- vllm serve MODEL`, as docs/serving.md shows");
    }
    return run;
  });
  return {};
}

}  // namespace memcast
