#pragma once

#include <concepts>

namespace memcast {

/// A value that knows whether someone stated it, or left it at its default. It is read and assigned as a plain one.
template <class Value>
class Defaulted {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Defaulted(Value stated) : value_(stated) {}

  static constexpr Defaulted unstated(Value usual) {
    Defaulted left(usual);
    left.is_stated_ = false;
    return left;
  }

  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr operator Value() const { return value_; }
  [[nodiscard]] constexpr Value value() const { return value_; }
  [[nodiscard]] constexpr bool is_stated() const { return is_stated_; }

  /// A template, so that a plain value is compared as one.
  constexpr bool operator==(const std::same_as<Defaulted> auto& other) const {
    return value_ == other.value_ && is_stated_ == other.is_stated_;
  }

 private:
  Value value_;
  bool is_stated_ = true;
};

}  // namespace memcast
