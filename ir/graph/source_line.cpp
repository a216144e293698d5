#include "ir/graph/source_line.h"

#include <fmt/format.h>
#include <torch/csrc/jit/ir/ir.h>
#include <torch/csrc/jit/runtime/interpreter.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <utility>

#include "support/text.h"

namespace memcast {
namespace {

/// The tracer writes a line `FILE(LINE): FUNCTION` for each frame, innermost first.
std::vector<SourceLine> read_traced_stack(std::string_view text) {
  std::vector<SourceLine> frames;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t close = line.rfind("): ");
    const std::size_t open = line.rfind('(', close);
    if (close == std::string_view::npos || open == std::string_view::npos) continue;
    SourceLine frame{.file = std::string(line.substr(0, open)), .function = std::string(line.substr(close + 3))};
    const auto [rest, error] = std::from_chars(&line[open + 1], &line[close], frame.line);
    if (error == std::errc() && rest == &line[close] && frame.file.ends_with(".py")) frames.push_back(frame);
  }
  std::ranges::reverse(frames);
  return frames;
}

c10::Symbol traceback_attribute() {
  static const c10::Symbol kName = c10::Symbol::attr("traceback");
  return kName;
}

}  // namespace

std::vector<SourceLine> read_traceback(std::string_view text) {
  constexpr std::string_view kOpening = "File \"";
  constexpr std::string_view kMiddle = "\", line ";
  constexpr std::string_view kBeforeFunction = ", in ";
  std::vector<SourceLine> frames;
  for (const std::string_view indented : split(text, '\n')) {
    const std::string_view line = trim(indented);
    const std::size_t middle = line.find(kMiddle, kOpening.size());
    if (!line.starts_with(kOpening) || middle == std::string_view::npos) {
      if (!frames.empty() && frames.back().code.empty()) frames.back().code = line;
      continue;
    }
    SourceLine frame{std::string(line.substr(kOpening.size(), middle - kOpening.size()))};
    const std::string_view number = line.substr(middle + kMiddle.size());
    const std::size_t function = number.find(kBeforeFunction);
    if (function != std::string_view::npos) frame.function = number.substr(function + kBeforeFunction.size());
    if (std::from_chars(number.begin(), number.end(), frame.line).ec == std::errc()) frames.push_back(frame);
  }
  return frames;
}

const SourceLine* most_telling_frame(std::span<const SourceLine> frames) {
  const SourceLine* chosen = nullptr;
  const auto is_torchs = [](const SourceLine& frame) { return frame.file.find("/torch/") != std::string::npos; };
  for (const SourceLine& frame : frames) {
    const bool is_generated = frame.file.empty() || frame.file == "<string>";
    if (!is_generated && (chosen == nullptr || is_torchs(*chosen) || !is_torchs(frame))) chosen = &frame;
  }
  return chosen;
}

std::string most_telling(std::span<const SourceLine> frames) {
  const SourceLine* chosen = most_telling_frame(frames);
  if (chosen == nullptr) return "";
  return fmt::format("{}:{}", chosen->file.substr(chosen->file.find_last_of("/\\") + 1), chosen->line);
}

std::vector<SourceLine> python_frames(const torch::jit::Node& node) {
  if (node.hasAttribute(traceback_attribute())) return read_traceback(node.s(traceback_attribute()));
  const auto range = node.sourceRange().findSourceRangeThatGenerated();
  return range && range->source() ? read_traced_stack(range->source()->text_str().str()) : std::vector<SourceLine>();
}

void set_traceback(torch::jit::Node& node, std::string_view traceback) {
  const std::vector<SourceLine> frames = read_traceback(traceback);
  const SourceLine* line = most_telling_frame(frames);
  if (line == nullptr) return;
  node.setSourceRange({std::make_shared<torch::jit::Source>(std::string_view(" "), line->file, line->line), 0, 1});
  node.s_(traceback_attribute(), std::string(traceback));
}

bool was_traced(const torch::jit::SourceRange& serialized) {
  const auto range = serialized.findSourceRangeThatGenerated();
  return range && range->source() && !read_traced_stack(range->source()->text_str().str()).empty();
}

SourceTrail SourceTrail::of(const torch::jit::SourceRange& range) {
  SourceTrail trail;
  trail.innermost_first_ = {range};
  return trail;
}

SourceTrail SourceTrail::here() {
  SourceTrail trail;
  for (auto& entry : torch::jit::currentCallstack()) trail.innermost_first_.push_back(std::move(entry.range));
  return trail;
}

SourceTrail::Key SourceTrail::key() const {
  Key key;
  for (const torch::jit::SourceRange& range : innermost_first_) key.emplace_back(range.source().get(), range.start());
  return key;
}

std::vector<SourceLine> SourceTrail::frames() const {
  std::vector<SourceLine> frames;
  for (const torch::jit::SourceRange& serialized : std::views::reverse(innermost_first_)) {
    const torch::jit::SourceRange range = serialized.findSourceRangeThatGenerated().value_or(serialized);
    if (!range.source()) continue;
    // A traced node's source is the Python stack that made it.
    const std::vector<SourceLine> traced = read_traced_stack(range.source()->text_str().str());
    frames.insert(frames.end(), traced.begin(), traced.end());
    const auto place = range.file_line_col();
    if (traced.empty() && place) frames.push_back({std::get<0>(*place), std::get<1>(*place)});
  }
  return frames;
}

}  // namespace memcast
