// Reads a pickle as data: numbers, texts, lists and dicts. It calls nothing that the file names.
#pragma once

#include <cstdint>
#include <deque>
#include <istream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace memcast::pickle {

/// Equal texts, and equal short lists and dicts, are one value. A snapshot repeats its stacks a million times.
class Value {
 public:
  /// Truth values are numbers, and tuples and sets are lists.
  enum class Type : std::uint8_t { kNothing, kNumber, kText, kList, kDict };

  Value() = default;

  /// The number, or its place in the document. It has at most 60 bits.
  Value(Type type, std::int64_t payload) : bits_((payload * kTypes) + static_cast<std::int64_t>(type)) {}

  [[nodiscard]] Type type() const { return static_cast<Type>(static_cast<std::uint64_t>(bits_) % kTypes); }
  [[nodiscard]] std::int64_t payload() const { return (bits_ - static_cast<std::int64_t>(type())) / kTypes; }

  bool operator==(const Value&) const = default;

 private:
  static constexpr int kTypes = 8;

  std::int64_t bits_ = 0;
};

/// A value of another type than the one that is asked for is empty, or zero.
class Document {
 public:
  /// Throws BadInput, in which `origin` names the file.
  Document(std::istream& in, std::string_view origin);

  [[nodiscard]] Value root() const { return root_; }
  [[nodiscard]] std::string_view text(Value value) const;
  [[nodiscard]] std::span<const Value> items(Value list) const;
  [[nodiscard]] Value at(Value dict, std::string_view key) const;

  [[nodiscard]] static std::int64_t number(Value value) {
    return value.type() == Value::Type::kNumber ? value.payload() : 0;
  }

 private:
  friend class Machine;

  Value root_;
  std::deque<std::string> texts_;
  std::deque<std::vector<Value>> containers_;  ///< A dict has its keys and values in turn.
};

}  // namespace memcast::pickle
