// Writes plain data as a pickle, with only the instructions that the reader of PyTorch's web viewer knows.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "snapshot/pickle/opcodes.h"

namespace memcast::pickle {

class Writer {
 public:
  using Contents = std::function<void()>;

  Writer();

  void number(std::int64_t number);
  void truth(bool truth) { put(truth ? Op::kTrue : Op::kFalse); }

  /// It is made printable, and so is valid UTF-8.
  void text(std::string_view text);

  void list(const Contents& write_items);

  /// Keys and values are written in turn.
  void dict(const Contents& write_entries);

  /// Writes one value the first time, and then refers to it. `key` tells it from all others.
  void once(const std::string& key, const Contents& write_value);

  std::string finish() &&;

 private:
  void put(Op op) { bytes_ += static_cast<char>(op); }
  void put(std::uint64_t number, unsigned width);

  std::string bytes_;
  std::map<std::string, std::size_t, std::less<>> memo_;
};

}  // namespace memcast::pickle
