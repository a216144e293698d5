#include "ir/program/python_differences.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "ir/graph/nodes.h"
#include "ir/graph/source_line.h"
#include "ir/passes/module_markers.h"
#include "ir/passes/outlining.h"
#include "support/text.h"

namespace memcast {
namespace {

using torch::jit::Node;
using torch::jit::Value;
using When = Caveat::When;

bool is_from(const Value& module, std::string_view package) {
  return module.type()->annotation_str().starts_with(fmt::format("__torch__.{}.", package));
}

/// A subclass has another name, and the same packed weight.
bool is_multihead_attention(const Value* module) {
  const auto type = module->type()->cast<c10::ClassType>();
  return type && type->hasAttribute("in_proj_weight");
}

/// The line of an autograd function's call says `.apply(`, unless it goes by another name. Then it shows as a `forward`
/// of the user's that no module call explains.
bool is_in_custom_function(std::span<const SourceLine> frames, std::span<const Value* const> modules) {
  const auto is_users = [](const Value* module) { return !is_from(*module, "torch.nn"); };
  std::ptrdiff_t users_forwards = 0;
  std::ptrdiff_t torchs_forwards = 0;
  std::ptrdiff_t forwards_to_last_of_user = 0;
  std::string_view call;
  for (const SourceLine& frame : frames) {
    if (contains(frame.code, ".apply(")) return true;
    // A parent's forward, a module that is made on the spot and a slice of a Sequential are no calls of submodules.
    const bool is_explained =
        contains(call, ".forward(") || contains(call, ")(") || (contains(call, "](") && contains(call, ":"));
    if (frame.function == "forward" && !is_explained) {
      // A strict export starts in a forward of Dynamo's, and leaves out those of PyTorch's modules.
      if (!contains(frame.file, "/torch/")) {
        forwards_to_last_of_user = ++users_forwards + torchs_forwards;
      } else if (!frame.file.ends_with("functional_export.py")) {
        ++torchs_forwards;
      }
    }
    call = frame.code;
  }
  // A subclass may inherit PyTorch's forward, so the user's alone can hide a surplus.
  const auto calls_to_last_of_user =
      std::ranges::find_if(modules.rbegin(), modules.rend(), is_users).base() - modules.begin();
  return users_forwards > std::ranges::count_if(modules, is_users) || forwards_to_last_of_user > calls_to_last_of_user;
}

class DifferenceFinder {
 public:
  DifferenceFinder(Program& program, const DifferencesToFind& wanted)
      : program_(program), wanted_(wanted), modules_{program.graph->inputs().front()} {}

  void run() {
    for_each_node(*program_.graph->block(), [&](const Node& node) {
      if (is_enter_marker(node)) modules_.push_back(node.input(0));
      if (is_leave_marker(node)) modules_.pop_back();
      if (!node.kind().is_aten()) return;
      examine_attention(node);
      if (wanted_.custom_functions && is_in_custom_function(python_frames(node), modules_)) {
        note("a custom autograd.Function has lost its backward, and what it saves for that", When::kInTraining, node);
      }
    });
    if (wanted_.checkpoints) examine_calls();
  }

 private:
  void note(const char* text, When when, const Node& node) {
    if (!noted_.insert(text).second) return;
    program_.provenance.caveats.push_back(
        {.text = text, .when = when, .source = most_telling(python_frames(node)), .is_about_python = true});
  }

  /// Freezing drops the modules, and leaves the names of the functions.
  void examine_attention(const Node& node) {
    const std::string_view name = node.kind().toUnqualString();
    const bool is_fused = contains(name, "scaled_dot_product");
    if (!is_fused && !contains(name, "softmax")) return;
    const auto runs_in = [&](std::string_view function) {
      return program_.provenance.is_frozen &&
             std::ranges::count(python_frames(node), function, &SourceLine::function) > 0;
    };
    const auto is_recorded = [&] { return program_.provenance.made != "scripted" || was_traced(node.sourceRange()); };
    const auto is_of_transformers = [](const Value* module) { return is_from(*module, "transformers"); };
    if (is_fused && (std::ranges::any_of(modules_, is_of_transformers) || runs_in("sdpa_attention_forward")) &&
        is_recorded()) {
      note("transformers takes another way through attention while it is traced or exported", When::kAlways, node);
    }
    if ((std::ranges::any_of(modules_, is_multihead_attention) || runs_in("multi_head_attention_forward")) &&
        is_recorded()) {
      note("MultiheadAttention has lost the fast path that Python takes in inference", When::kInInference, node);
    }
  }

  void examine_calls() {
    std::vector<MarkedCall> open;
    for (const MarkedCall& call : find_marked_calls(*program_.graph, list_modules(program_.root._ivalue()))) {
      while (!open.empty() && !call.enter->isBefore(open.back().leave)) open.pop_back();
      if (const auto source = source_of_unread_arguments(call, open.size())) {
        program_.provenance.caveats.push_back(
            {.text = "a checkpoint keeps all of a call's arguments, and the file shows only those that it reads",
             .when = When::kIfCheckpointed,
             .source = *source,
             .is_about_python = true,
             .module = call.path,
             .caller = open.empty() ? "" : open.back().path});
      }
      open.push_back(call);
    }
  }

  /// Nothing if the call is scripted, is one of PyTorch's own layers, or reads as many tensors as its line shows.
  static std::optional<std::string> source_of_unread_arguments(const MarkedCall& call, std::size_t depth) {
    if (is_from(*call.enter->input(), "torch.nn")) return std::nullopt;
    std::vector<SourceLine> frames;
    std::set<const Value*> read;
    for (const Node* node = call.enter; node != call.leave; node = node->next()) {
      if (frames.empty() && node->kind().is_aten()) frames = python_frames(*node);
      std::ranges::copy_if(node->inputs(), std::inserter(read, read.end()), [&](const Value* input) {
        return input->type()->kind() == c10::TypeKind::TensorType && input->node()->kind() != c10::prim::GetAttr &&
               input->node()->isBefore(call.enter);
      });
    }
    if (frames.empty()) return std::nullopt;
    if (depth >= frames.size() || frames[depth].code.empty()) return "";
    if (most_arguments_in(frames[depth].code).value_or(read.size() + 1) <= read.size()) return std::nullopt;
    return most_telling({&frames[depth], 1});
  }

  Program& program_;
  const DifferencesToFind& wanted_;
  std::vector<const Value*> modules_;  ///< Whose calls are open.
  std::set<std::string_view> noted_;
};

}  // namespace

void note_python_differences(Program& program, const DifferencesToFind& wanted) {
  DifferenceFinder(program, wanted).run();
}

std::optional<std::size_t> most_arguments_in(std::string_view code) {
  std::vector<std::size_t> open;
  std::optional<std::size_t> most;
  char before = '\0';
  for (const char letter : code.substr(0, code.find('#'))) {
    if (letter == '(') {
      open.push_back(1);
    } else if (letter == ',' && !open.empty()) {
      ++open.back();
    } else if (letter == ')') {
      if (open.empty()) return std::nullopt;
      most = std::max(most.value_or(0), open.back() - (before == '(' || before == ',' ? 1 : 0));
      open.pop_back();
    } else if (letter == '*' && (before == '(' || before == ',')) {
      return std::nullopt;
    }
    if (letter != ' ') before = letter;
  }
  return open.empty() ? most : std::nullopt;
}

}  // namespace memcast
