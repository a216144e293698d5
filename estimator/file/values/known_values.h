#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace c10 {
class OperatorHandle;
}

namespace memcast {

class PhantomDevice;
class Recipes;

/// Follows which small storages on the phantom device hold what constants, shapes and stated fill values decide.
class KnownValues {
 public:
  enum class Kind : std::uint8_t {
    kExact,
    kFlags,    ///< Each element is 0 or 1.
    kCeiling,  ///< Each element counts true flags, and is at most the one given.
    kAmong,    ///< Each element is one of those given.
  };

  /// Spans one kernel. What the kernel does inside is its own business, and is not followed.
  class Call {
   public:
    Call(KnownValues& values, const c10::OperatorHandle& operation, std::span<const c10::IValue> arguments);
    ~Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

    /// The operator's results are on top of the stack.
    void finish(std::span<const c10::IValue> stack);

   private:
    [[nodiscard]] std::optional<Kind> kind_of_results(std::span<const c10::IValue> arguments) const;
    void note_recipe(Kind kind, const std::vector<at::Tensor>& results);

    KnownValues& values_;
    const c10::OperatorHandle& operation_;
    std::size_t first_new_storage_;
    std::optional<Kind> kind_;
    std::vector<at::Tensor> written_;
    std::vector<c10::IValue> arguments_;  ///< Kept only if something follows from them.
  };

  explicit KnownValues(const PhantomDevice& device);
  ~KnownValues();
  KnownValues(const KnownValues&) = delete;
  KnownValues& operator=(const KnownValues&) = delete;

  /// Computes the values on the CPU. Undefined unless this is what is known of the tensor.
  at::Tensor find(const at::Tensor& tensor, Kind kind = Kind::kExact);

  void forget(const at::Tensor& tensor);

 private:
  struct State {
    Kind kind = Kind::kExact;
    std::size_t recipe = 0;
    std::size_t operand = 0;
  };

  [[nodiscard]] std::optional<State> state_of(const at::Tensor& tensor) const;
  [[nodiscard]] bool is_exact(const at::Tensor& tensor) const;
  void set(const at::Tensor& tensor, const State& state);

  const PhantomDevice& device_;
  std::unique_ptr<Recipes> recipes_;
  std::vector<std::optional<State>> states_;  ///< By storage.
  at::Tensor placeholder_;
  int depth_ = 0;
};

}  // namespace memcast
