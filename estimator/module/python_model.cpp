#include "estimator/module/python_model.h"

#include <dlfcn.h>

#include <unordered_set>

#include "estimator/file/phantom/device.h"
#include "step/model/freezing.h"
#include "support/patterns.h"

namespace memcast {
namespace {

/// What Python hands over while it answers.
struct Exchange {
  std::string answer;
  bool has_failed = false;
  std::vector<RoleTensor> tensors;
  CallTracker* tracker = nullptr;
  std::function<void(Phase)> turn_to;
};

Exchange& exchange() {
  static auto* instance = new Exchange;
  return *instance;
}

/// Autograd leaves an error of Python's pending when it throws it on.
void clear_pending_error() {
  const int state = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "PyGILState_Ensure"))();
  reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "PyErr_Clear"))();
  reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "PyGILState_Release"))(state);
}

class PythonModel final : public StepModel {
 public:
  PythonModel(AskPython python, const Json& description, const std::vector<Input>& inputs, const StepOptions& options)
      : python_(python), description_(description), inputs_(inputs) {
    std::vector<std::string> paths;
    for (const Json& module : description.at("modules")) {
      modules_.push_back({module.at("path"), module.at("type"), module.at("is_weighted")});
      paths.push_back(modules_.back().path);
    }
    require_selection("--checkpoint", options.checkpoint, paths);
    std::erase_if(paths, [&](const std::string& path) {
      return path.empty() || !is_selected(options.checkpoint, path) ||
             (!parent_of(path).empty() && is_selected(options.checkpoint, parent_of(path)));
    });
    const Card& card = PhantomDevice::current().card();
    sort_weights(take("load", {{"card",
                                {{"name", card.key},
                                 {"capability", card.capability},
                                 {"total", card.total},
                                 {"multiprocessors", card.multiprocessors}}},
                               {"trains", options.mode == Mode::kTrain},
                               {"dtype", JsonWriter::write(options.dtype)},
                               {"channels_last", options.channels_last},
                               {"checkpointed", paths}}),
                 options);
  }

  ~PythonModel() override { exchange().tracker = nullptr; }
  PythonModel(const PythonModel&) = delete;
  PythonModel& operator=(const PythonModel&) = delete;

  [[nodiscard]] std::string name() const override { return description_.at("name"); }

  void report_to(CallTracker& tracker) override {
    for (const ModuleInfo& module : modules_) tracker.add_module(module);
    exchange().tracker = &tracker;
  }

  [[nodiscard]] std::span<const RoleTensor> parameters() const override { return parameters_; }
  [[nodiscard]] std::span<const RoleTensor> constants() const override { return constants_; }
  [[nodiscard]] std::vector<RoleTensor> changing_data() override { return take("changing_data"); }

  std::vector<RoleTensor> make_inputs() override {
    Json shapes = Json::array();
    for (const Input& input : inputs_) shapes.push_back(input.shape);
    return take("make_inputs", shapes);
  }

  // Python drops the output, so that the step alone decides how long its tensors live.
  Output forward() override {
    Output output;
    const c10::List<at::Tensor> all;  // It is a handle.
    for (const auto& [tensor, role] : take("forward")) {
      if (role.name == "loss") loss_ = tensor;
      if (role.name == "output") output.tensors.push_back(tensor);
      if (role.name != "loss") all.push_back(tensor);
    }
    output.whole = all;
    return output;
  }

  Changes watch_attributes() override {
    ask(python_, "watch_attributes");
    return
        [python = python_] { return Json::parse(ask(python, "changed_attributes")).get<std::vector<std::string>>(); };
  }

  at::Tensor own_loss() override { return std::exchange(loss_, {}); }
  void step_own_optimizer() override { ask(python_, "step_optimizer"); }
  [[nodiscard]] bool has_own_step() const override { return description_.at("has_step"); }

  void run_own_step(const std::function<void(Phase)>& turn_to) override {
    exchange().turn_to = turn_to;
    ask(python_, "run_step");
  }

 private:
  std::vector<RoleTensor> take(const char* request, const Json& details = {}) {
    const std::vector<RoleTensor> of_caller = std::exchange(exchange().tensors, {});
    ask(python_, request, details);
    return std::exchange(exchange().tensors, of_caller);
  }

  void sort_weights(const std::vector<RoleTensor>& weights, const StepOptions& options) {
    std::vector<NamedParameter> named;
    std::unordered_set<const void*> seen;
    for (const RoleTensor& weight : weights) {
      const bool is_parameter = weight.role.category == Category::kParameters;
      const std::string& path = modules_.at(weight.role.module.value_or(0)).path;
      if (is_parameter) named.emplace_back(path + (path.empty() ? "" : ".") + weight.role.name, weight.tensor);
      if (seen.insert(weight.tensor.unsafeGetTensorImpl()).second)
        (is_parameter ? parameters_ : constants_).push_back(weight);
    }
    choose_trained_parameters(named, options);
  }

  AskPython python_;
  const Json& description_;
  const std::vector<Input>& inputs_;
  std::vector<ModuleInfo> modules_;
  std::vector<RoleTensor> parameters_;
  std::vector<RoleTensor> constants_;
  at::Tensor loss_;
};

}  // namespace

std::string ask(AskPython python, const char* request, const Json& details) {
  clear_pending_error();
  exchange().answer.clear();
  python(request, on_one_line(details).c_str());
  if (!std::exchange(exchange().has_failed, false)) return exchange().answer;
  exchange().tensors.clear();
  throw std::runtime_error(exchange().answer);
}

std::unique_ptr<StepModel> upload_module(AskPython python, const Json& description, const std::vector<Input>& inputs,
                                         const StepOptions& options) {
  return std::make_unique<PythonModel>(python, description, inputs, options);
}

extern "C" {

void memcast_answer(const char* text, bool has_failed) {
  exchange().answer = text;
  exchange().has_failed = has_failed;
}

void memcast_give(c10::TensorImpl* tensor, int category, int module, const char* name) {
  const auto owner = module < 0 ? std::nullopt : std::optional(static_cast<std::size_t>(module));
  exchange().tensors.push_back(
      {at::Tensor(c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(tensor)),
       {static_cast<Category>(category), owner, name}});
}

void memcast_enter_module(int module) {
  if (exchange().tracker != nullptr) exchange().tracker->enter(static_cast<std::size_t>(module));
}

void memcast_leave_module() {
  if (exchange().tracker != nullptr) exchange().tracker->leave();
}

void memcast_run_inner_backward(void (*backward)()) { exchange().tracker->run_backward(backward); }
void memcast_turn_to(int phase) { exchange().turn_to(static_cast<Phase>(phase)); }

}  // extern "C"
}  // namespace memcast
