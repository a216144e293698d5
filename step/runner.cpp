#include "step/runner.h"

#include <fmt/format.h>

#include "ir/graph/dtypes.h"
#include "ir/graph/model_guard.h"
#include "step/loss.h"
#include "step/scopes.h"
#include "step/updater.h"
#include "support/activity.h"

namespace memcast {
namespace {

class Runner {
 public:
  Runner(StepModel& model, const StepOptions& options, StepObserver& observer, Timeline& timeline)
      : options_(options),
        training_(options.mode == Mode::kTrain),
        observer_(observer),
        timeline_(timeline),
        model_(model),
        loss_of_(options, model.name()),
        updater_(options, model.parameters(), [this](const RoleTensor& tensor) { note_update(tensor); }),
        tracker_(model_data_, timeline, observer) {
    model.report_to(tracker_);
  }

  void load() {
    for (const auto& [tensor, role] : model_.make_inputs()) observer_.on_role(tensor, role);
    for (const auto& [tensor, role] : model_.constants()) observer_.on_role(tensor, role);
    end_phase();
  }

  void step(int number) {
    const Activity activity(options_.steps.is_stated() ? fmt::format("Step {} of {}", number, options_.steps.value())
                                                       : fmt::format("Step {}", number));
    Position start{.step = number};
    if (model_.has_own_step()) {
      run_own_step(start);
      return;
    }
    for (int micro_batch = 0; micro_batch < options_.accumulate; ++micro_batch) {
      start.micro_batch = micro_batch;
      run_micro_batch(start);
    }
    if (!training_) return;
    begin_phase(start, Phase::kOptimizer);
    updater_.finish_step([&] { model_.step_own_optimizer(); });
    end_phase();
  }

 private:
  void run_own_step(Position start) {
    const at::AutoGradMode grad_mode(training_);
    begin_phase(start, Phase::kForward);
    model_.run_own_step([&](Phase phase) {
      if (phase == timeline_.now.phase) return;
      end_phase();
      start.micro_batch += phase == Phase::kForward ? 1 : 0;
      begin_phase(start, phase);
    });
    end_phase();
  }

  void run_micro_batch(const Position& start) {
    std::optional<Activity> activity;
    if (options_.accumulate > 1)
      activity.emplace(fmt::format("Batch {} of {}", start.micro_batch + 1, options_.accumulate));
    ModelGuard::start_pass();
    begin_phase(start, Phase::kForward);
    at::Tensor loss;
    c10::IValue output = forward(loss);
    end_phase();
    if (!training_) return;

    begin_phase(start, Phase::kBackward);
    loss.backward();
    loss.reset();
    output = {};
    end_phase();
  }

  c10::IValue forward(at::Tensor& loss) {
    const at::AutoGradMode grad_mode(training_);
    const AutocastScope autocast(parse_dtype(options_.autocast));
    auto [output, tensors] = model_.forward();
    kept_output_ = options_.keep_output ? output : c10::IValue();
    for (const at::Tensor& tensor : tensors) observer_.on_output(tensor);
    loss = model_.own_loss();
    if (training_ && !loss.defined()) loss = loss_of_(tensors);
    kept_loss_ = options_.keep_output ? loss : at::Tensor();
    timeline_.loss_source = loss_of_.source();
    observer_.on_role(loss_of_.target(), {.category = Category::kInputs, .name = "target"});
    return output;
  }

  void note_update(const RoleTensor& made) {
    for (const at::Tensor& part : dense_parts(made.tensor)) observer_.on_role(part, made.role);
    if (made.role.category == Category::kOptimizer) model_data_.add(made.tensor);
  }

  void begin_phase(Position start, Phase phase) {
    start.phase = phase;
    tracker_.begin_phase(start);
  }

  void end_phase() {
    model_data_.clear();
    const auto add = [&](const at::Tensor& tensor, const Role& role) {
      model_data_.add(tensor);
      for (const at::Tensor& part : dense_parts(tensor)) observer_.on_role(part, role);
    };
    for (const auto& [tensor, role] : model_.parameters()) add(tensor, role);
    for (const auto& [tensor, role] : model_.constants()) {
      if (role.category == Category::kParameters) add(tensor, role);
    }
    for (const auto& [tensor, role] : model_.changing_data()) add(tensor, role);
    for (const auto& [tensor, role] : updater_.tensors()) add(tensor, role);
    tracker_.end_phase();
  }

  const StepOptions& options_;
  bool training_;
  StepObserver& observer_;
  Timeline& timeline_;
  StepModel& model_;
  LossFunction loss_of_;
  Updater updater_;
  ModelData model_data_;
  CallTracker tracker_;
  c10::IValue kept_output_;
  at::Tensor kept_loss_;
};

}  // namespace

void run_steps(StepModel& model, const StepOptions& options, StepObserver& observer, Timeline& timeline) {
  const AttentionScope attention(options.attention);
  Runner runner(model, options, observer, timeline);
  runner.load();
  for (int step = 1; step < options.steps; ++step) runner.step(step);
  int step = options.steps;
  do {
    const StepModel::Changes changes = model.watch_attributes();
    runner.step(step++);
    timeline.changing_attributes = changes();
  } while (!options.steps.is_stated() && observer.wants_another_step());
}

}  // namespace memcast
