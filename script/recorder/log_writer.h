#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <unordered_map>

#include "script/log/entry.h"

namespace memcast {

/// Writes this process's log into a folder. The file is made at the first flush.
class LogWriter {
 public:
  explicit LogWriter(std::string folder) : folder_(std::move(folder)) {}

  void write(Entry entry, std::initializer_list<std::int64_t> numbers, std::span<const std::int64_t> more = {});

  /// The text's number.
  std::int64_t text(std::string_view text);

  void fact(std::string_view name, std::string_view value) { write(Entry::kFact, {text(name), text(value)}); }
  void flush();

  /// For memcast's progress line.
  void show_progress(const std::string& text) const;

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::string folder_;
  std::string path_;
  std::string pending_;
  std::unordered_map<std::string, std::int64_t, Hash, std::equal_to<>> texts_;
};

}  // namespace memcast
