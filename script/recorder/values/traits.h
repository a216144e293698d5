#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace memcast {

/// What an operator's name and schema say about how to follow its values.
struct Traits {
  explicit Traits(const c10::OperatorHandle& operation);

  /// Operators that write values on the GPU. Views share their base's, and the other composites call these.
  static bool is_followed(const c10::OperatorHandle& operation, c10::DispatchKey key);

  enum class Sizing : std::uint8_t { kNone, kByFlags, kByDistinct, kByCounts };

  std::string name;
  bool overwrites = false;  ///< It does not read its first argument.
  bool is_opaque = false;   ///< Too costly to compute, or without a kernel for the CPU.
  bool is_foreign = false;  ///< An extension's.
  bool factorizes = false;  ///< It may call cuSOLVER, and check the status that it reads back.
  bool is_product = false;  ///< Of matrices, as convolutions and attention are too.
  bool is_random = false;
  bool ranks = false;  ///< Its last result is the places of the largest or smallest.
  bool compares = false;
  bool picks = false;             ///< Its result has only values of its first argument.
  Sizing sizing = Sizing::kNone;  ///< How values size its result. `x[mask]` calls `nonzero` for that.
  std::optional<std::size_t> generator;
  std::optional<std::size_t> dimension;
  std::optional<std::size_t> status;  ///< Which result is a factorization's `info`.
};

}  // namespace memcast
