#include "recording/stacks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "support/text.h"

namespace memcast {
namespace {

constexpr auto kAuthors = std::to_array<std::string_view>({"user", "library", "pytorch"});

/// No import could find a file with a second dot in its name.
bool is_generated(std::string_view path, std::string_view name) {
  const bool is_typed_in = name == "<string>" || name == "<stdin>" || name.starts_with("<ipython-input");
  return (name.starts_with('<') && !is_typed_in) || contains(path, "torchinductor") ||
         contains(path, "/memcast_hooks/") || contains(path, "/memcast_shared/") ||
         (path.starts_with("/tmp/") && std::ranges::count(name, '.') > 2);
}

}  // namespace

std::span<const std::string_view> names_of(Author /*author*/) { return kAuthors; }

std::string describe(const Frame& frame) { return fmt::format("{}:{}", frame.file, frame.line); }

std::optional<Frame> frame_at(std::string_view path, int line, std::string_view function) {
  constexpr std::string_view kPackages = "-packages/";
  std::string file(path);
  std::ranges::replace(file, '\\', '/');
  const std::string name = file.substr(file.rfind('/') + 1);
  const auto frame = [&](std::string within, Author author) {
    return Frame{std::nullopt, std::move(within), line, std::string(function), author};
  };
  if (name.empty() || is_generated(file, name)) return std::nullopt;
  if (const std::size_t at = file.rfind(kPackages); at != std::string::npos) {
    file.erase(0, at + kPackages.size());
    return frame(file, file.starts_with("torch/") ? Author::kPyTorch : Author::kLibrary);
  }
  if (const std::size_t at = file.rfind("/torch/"); at != std::string::npos)
    return frame(file.substr(at + 1), Author::kPyTorch);
  if (contains(file, "/lib/python3") || contains(file, "/Lib/")) return std::nullopt;
  return frame(name, Author::kUser);
}

std::size_t Stacks::add(Frame frame) {
  Telling telling = frame.caller ? telling_.at(*frame.caller) : Telling();
  if (frame.author == Author::kUser) telling = {.users = frames_.size()};
  if (frame.author == Author::kLibrary) telling.librarys = frames_.size();
  telling_.push_back(telling);
  frames_.push_back(std::move(frame));
  return frames_.size() - 1;
}

std::size_t Stacks::share(const Frame& frame) {
  const auto [known, is_new] = shared_.try_emplace(frame, frames_.size());
  return is_new ? add(frame) : known->second;
}

Stack Stacks::share(const Stacks& other, Stack stack) {
  Stack own;
  for (const Frame* each : other.frames_of(stack) | std::views::reverse) {
    Frame frame = *each;
    frame.caller = own;
    own = share(frame);
  }
  return own;
}

std::vector<const Frame*> Stacks::frames_of(Stack stack) const {
  std::vector<const Frame*> frames;
  for (; stack; stack = frames.back()->caller) frames.push_back(&frames_.at(*stack));
  return frames;
}

std::string Stacks::line_of(Stack stack) const {
  const auto [users, librarys] = stack ? telling_.at(*stack) : Telling();
  const Stack shown = users ? users : librarys;
  return shown ? describe(frames_[*shown]) : "";
}

std::string Stacks::library_line_of(Stack stack) const {
  const auto [users, librarys] = stack ? telling_.at(*stack) : Telling();
  return users && librarys ? describe(frames_[*librarys]) : "";
}

}  // namespace memcast
