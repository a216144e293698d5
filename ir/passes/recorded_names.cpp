#include "ir/passes/recorded_names.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <ranges>

#include "ir/graph/source_line.h"
#include "ir/passes/module_markers.h"
#include "ir/passes/python_names.h"
#include "support/text.h"

namespace memcast {
namespace {

using torch::jit::Node;
using torch::jit::Value;
using Values = std::vector<Value*>;

bool is_read_after(const Value& value, const Node& node) {
  return std::ranges::any_of(
      value.uses(), [&](const torch::jit::Use& use) { return !is_hold(*use.user) && use.user->isAfter(&node); });
}

bool is_unpacking(const Node& node) {
  return node.kind() == c10::prim::ListUnpack || node.kind() == c10::prim::TupleUnpack;
}

class NameGuesser {
 public:
  explicit NameGuesser(torch::jit::Graph& graph) : graph_(graph) {}

  void run() {
    for (Node* node : graph_.nodes()) {
      if (is_enter_marker(*node)) {
        ++depth_;
        if (next_call_ == nullptr) next_call_ = node;
      } else if (is_leave_marker(*node)) {
        const auto inside = std::ranges::find_if(frames_, [&](const Frame& frame) { return frame.depth >= depth_; });
        end_frames(static_cast<std::size_t>(inside - frames_.begin()), *node);
        --depth_;
      } else if (is_unpacking(*node) || (node->kind().is_aten() && move_to(python_frames(*node), *node))) {
        std::ranges::copy_if(node->outputs(), std::back_inserter(made_),
                             [](const Value* value) { return value->type()->kind() == c10::TypeKind::TensorType; });
        latest_ = node;
        next_call_ = nullptr;
      }
    }
    end_frames(0, *graph_.return_node());
  }

 private:
  /// A running Python function.
  struct Frame {
    SourceLine statement;
    int depth = 0;               ///< Of the module call that it belongs to.
    std::size_t first_made = 0;  ///< By the statement.
    std::map<std::string, Values> named;
    Values aliased;  ///< They were read after their name was bound again, so they have another.
  };

  /// Returns whether the node has a source line.
  bool move_to(std::vector<SourceLine> lines, Node& node) {
    if (lines.empty()) return false;
    Node& here = next_call_ != nullptr ? *next_call_ : node;
    std::size_t same = 0;
    for (bool goes_on = true; goes_on && same < std::min(lines.size(), frames_.size()); ++same) {
      const SourceLine& was = frames_[same].statement;
      if (was.file != lines[same].file || was.function != lines[same].function) break;
      goes_on = was.line == lines[same].line;
      if (goes_on) continue;
      end_frames(same + 1, here);
      end_statement(frames_[same], here);
      frames_[same].statement = lines[same];
    }
    end_frames(same, here);
    for (std::size_t index = same; index < lines.size(); ++index) {
      const auto calls_inside =
          std::ranges::count(lines | std::views::drop(index + 1), "forward", &SourceLine::function);
      frames_.push_back({lines[index], depth_ - static_cast<int>(calls_inside), made_.size()});
    }
    return true;
  }

  void end_statement(Frame& frame, Node& here) {
    const std::string names = assigned_names(frame.statement.code);
    Values bound;
    for (Value* value : std::span(made_).subspan(std::exchange(frame.first_made, made_.size()))) {
      if (is_read_after(*value, *latest_) || (!names.empty() && !value->hasUses())) bound.push_back(value);
    }
    Values& place = frame.named[names.empty() ? std::to_string(frame.statement.line) : names];
    for (Value* old : std::exchange(place, std::move(bound))) {
      if (is_read_after(*old, *latest_)) {
        frame.aliased.push_back(old);
      } else {
        hold_until(here, old);
      }
    }
  }

  void end_frames(std::size_t kept, Node& here) {
    for (; frames_.size() > kept; frames_.pop_back()) {
      for (Value* value : frames_.back().named | std::views::values | std::views::join) hold_until(here, value);
      for (Value* value : frames_.back().aliased) hold_until(here, value);
    }
  }

  void hold_until(Node& here, Value* value) {
    const torch::jit::WithInsertPoint before(&here);
    insert_hold(graph_, value);
  }

  torch::jit::Graph& graph_;
  std::vector<Frame> frames_;
  Values made_;
  int depth_ = 0;
  Node* latest_ = nullptr;     ///< The last operator.
  Node* next_call_ = nullptr;  ///< The first module call since, which belongs to the next statement.
};

}  // namespace

void keep_names_of_source_lines(torch::jit::Graph& graph) { NameGuesser(graph).run(); }

std::string assigned_names(std::string_view code) {
  const std::size_t sign = code.find('=');
  const auto is_of_names = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == ',' || letter == ' ';
  };
  // `mask=mask,` is an argument on a line of its own.
  if (sign == std::string_view::npos || code.substr(sign).starts_with("==") || code.ends_with(',') ||
      !std::ranges::all_of(code.substr(0, sign), is_of_names)) {
    return "";
  }
  return std::string(trim(code.substr(0, sign)));
}

}  // namespace memcast
