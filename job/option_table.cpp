#include "job/option_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "job/option_syntax.h"

namespace memcast {
namespace {

std::vector<StepOption> list_options() {
  using enum StepOption::Stored;
  using namespace syntax;  // NOLINT(google-build-using-namespace)
  return {
      {.key = "runtime",
       .syntax = choice(&StepOptions::runtime, kRuntimes),
       .help = "How the model is run: script is TorchScript's interpreter, fused is its fusing "
               "executor, and eager is ordinary Python, which cannot be measured",
       .field = &Setup::runtime,
       .stored = kRequired},
      {.key = "mode",
       .syntax = choice(&StepOptions::mode, kModes),
       .help = "Train, or run forward without gradients",
       .field = &Setup::mode,
       .stored = kRequired},
      {.key = "optimizer",
       .syntax = optimizer(),
       .help = "adam, adamw, sgd, sgd-momentum or none, in PyTorch's default foreach form. adamw-fused and adamw-loop "
               "name the other forms. A Hugging Face model also takes adamw-8bit",
       .is_for_training = true,
       .field = &Setup::optimizer,
       .stored = kBeforeCard},
      {.key = "dtype",
       .syntax = dtype(&StepOptions::dtype, "--dtype", {"float32", "float16", "bfloat16", "float64"}),
       .help = "Cast the weights",
       .words = {.when_absent = "as saved"},
       .field = &Setup::dtype,
       .stored = kBeforeCard},
      {.key = "autocast",
       .syntax = dtype(&StepOptions::autocast, "--autocast", {"float16", "bfloat16"}),
       .help = "Run forward under torch.autocast",
       .words = {.when_absent = "off"},
       .field = &Setup::autocast,
       .stored = kBeforeCard},
      {.key = "steps",
       .syntax = count(&StepOptions::steps),
       .help = "How many steps to run. By default, as many as it takes for the figures to stop rising",
       .field = &Setup::steps,
       .stored = kBeforeCard},
      {.key = "boundaries",
       .syntax = choice(&StepOptions::boundaries, kBoundaries),
       .help = "Which leaf modules get points on the curve: all, or only those with parameters or buffers",
       .field = &Setup::boundaries,
       .stored = kBeforeCard},
      {.key = "accumulate",
       .syntax = count(&StepOptions::accumulate),
       .help = "Micro-batches in a step, each as large as the inputs",
       .field = &Setup::accumulate,
       .stored = kAfterInputs},
      {.key = "loss",
       .syntax = choice(&StepOptions::loss, kLosses),
       .help = "The loss to compute from the first output, if the model returns no loss of its own",
       .is_for_training = true,
       .words = {"{} loss"},
       .field = &Setup::loss,
       .stored = kAfterInputs},
      {.key = "optimizer_in_backward",
       .syntax = flag(&StepOptions::optimizer_in_backward),
       .help = "Update each parameter, and drop its gradient, as soon as it has one",
       .is_for_training = true,
       .words = {"the optimizer inside backward"},
       .field = &Setup::optimizer_in_backward},
      {.key = "clip_gradients",
       .syntax = flag(&StepOptions::clip_gradients),
       .help = "Call clip_grad_norm_ before the optimizer",
       .is_for_training = true,
       .words = {"gradient clipping"},
       .field = &Setup::clip_gradients},
      {.key = "keep_gradients",
       .syntax = flag(&StepOptions::keep_gradients),
       .help = "Call zero_grad(set_to_none=False)",
       .is_for_training = true,
       .words = {"gradients kept between steps"},
       .field = &Setup::keep_gradients},
      {.key = "channels_last",
       .syntax = flag(&StepOptions::channels_last),
       .help = "Use the channels-last layout for weights and inputs of four or five dimensions",
       .words = {"channels last"},
       .field = &Setup::channels_last},
      {.key = "checkpoint",
       .syntax = patterns(&StepOptions::checkpoint),
       .help = "Recompute these modules in backward: 'blocks.*'",
       .is_for_training = true,
       .words = {"{}", "Checkpointed"},
       .field = &Setup::checkpoint},
      {.key = "freeze",
       .syntax = patterns(&StepOptions::freeze),
       .help = "Do not train these modules or parameters",
       .is_for_training = true,
       .words = {"{}", "Frozen"},
       .field = &Setup::freeze},
      {.key = "train_only",
       .syntax = patterns(&StepOptions::train_only),
       .help = "Train only these modules or parameters: '*lora*'",
       .is_for_training = true,
       .words = {"{}", "Trained"},
       .field = &Setup::train_only},
      {.key = "attention",
       .syntax = choice(&StepOptions::attention, kAttentions),
       .help = "Allow only this attention kernel, as sdpa_kernel does",
       .words = {.phrase = "{} attention", .when_absent = "CUDA's choice"},
       .field = &Setup::attention},
      {.key = "keep_output",
       .syntax = flag(&StepOptions::keep_output),
       .help = "Keep the output and the loss until the next ones replace them, as most loops do",
       .words = {"the output kept until the next"}},
      {.key = "loss_of",
       .syntax = choice(&StepOptions::loss_of, kLossOfs),
       .help = "Compute the loss from the first output only, or from all outputs",
       .is_for_training = true,
       .words = {"a loss of {} outputs"}},
  };
}

struct ValueText {
  std::string_view between_items;

  std::string operator()(bool is_on) const { return is_on ? "on" : "off"; }
  std::string operator()(int number) const { return std::to_string(number); }
  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(const std::optional<std::string>& text) const { return text.value_or(""); }
  std::string operator()(const std::vector<std::string>& items) const {
    return fmt::to_string(fmt::join(items, between_items));
  }
};

}  // namespace

std::string StepOption::spelled_with(char separator) const {
  std::string text(key);
  std::ranges::replace(text, '_', separator);
  return text;
}

OptionValue StepOption::value_in(const Setup& setup) const {
  return std::visit(
      [&]<class Member>(Member member) -> OptionValue {
        if constexpr (std::is_member_pointer_v<Member>) {
          return setup.*member;
        } else {
          const auto found = setup.further.find(key);
          return found != setup.further.end() ? found->second : default_value();
        }
      },
      field);
}

void StepOption::store(const OptionValue& value, Setup& setup) const {
  std::visit(
      [&]<class Member>(Member member) {
        if constexpr (std::is_member_pointer_v<Member>) {
          setup.*member = std::get<std::decay_t<decltype(setup.*member)>>(value);
        } else if (value != default_value()) {
          setup.further.insert_or_assign(std::string(key), value);
        }
      },
      field);
}

std::span<const StepOption> step_options() {
  static const std::vector<StepOption> kOptions = list_options();
  return kOptions;
}

std::string text_of(const OptionValue& value, std::string_view between_items) {
  return std::visit(ValueText{between_items}, value);
}

StepOptions options_in_force(StepOptions given) {
  if (given.mode == Mode::kTrain) return given;
  for (const StepOption& option : step_options()) {
    if (option.is_for_training) option.syntax.reset(given);
  }
  given.optimizer = OptimizerKind::kNone;
  return given;
}

}  // namespace memcast
