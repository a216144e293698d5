#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "recording/stacks.h"
#include "script/log/entry.h"
#include "support/errors.h"

namespace memcast {

/// The recorder's log, read. Each function throws CannotTell where it is damaged.
class Log {
 public:
  struct Line {
    Entry entry;
    std::span<const std::int64_t> numbers;

    [[nodiscard]] std::int64_t operator[](std::size_t index) const;

    /// That number, which must be from 0 to below `count`.
    [[nodiscard]] std::size_t index(std::size_t position, std::size_t count) const;

    /// The positions of the storages among its numbers: from the first to before the second.
    [[nodiscard]] std::pair<std::size_t, std::size_t> storages() const;
  };

  /// Appends the line's numbers.
  static Entry parse(std::string_view line, std::vector<std::int64_t>& numbers);

  explicit Log(std::string_view text);
  Log(Log&&) = default;
  Log(const Log&) = delete;
  Log& operator=(Log&&) = default;
  Log& operator=(const Log&) = delete;

  /// Without the texts, the frames and the facts.
  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }
  [[nodiscard]] bool has(Entry entry) const;

  /// Empty for -1.
  [[nodiscard]] const std::string& text(std::int64_t number) const;

  [[nodiscard]] const Stacks& stacks() const { return stacks_; }

  /// Nothing for -1.
  [[nodiscard]] Stack stack(std::int64_t number) const;

  [[nodiscard]] std::string fact(const std::string& name) const;
  [[nodiscard]] std::optional<std::int64_t> number(const std::string& fact) const;

  /// A copy with the lines for which `edit` gives true. It may change their numbers, and drop some.
  [[nodiscard]] Log rewritten(const std::function<bool(const Line&, std::vector<std::int64_t>&)>& edit) const;

  [[noreturn]] static void refuse();

 private:
  std::vector<std::int64_t> numbers_;
  std::vector<Line> lines_;
  std::vector<std::string> texts_;
  Stacks stacks_;
  std::map<std::string, std::string> facts_;
};

}  // namespace memcast
