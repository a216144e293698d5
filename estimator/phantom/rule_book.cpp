#include "estimator/phantom/rule_book.h"

#include <array>
#include <utility>

namespace memcast {
namespace {

// The functional and in-place forms of a structured operator are not listed. LibTorch makes their outputs on the
// phantom device, and calls the `out` form.
constexpr auto kStructured = RuleBook::Base::kMeta;
constexpr auto kSharedWithCpu = RuleBook::Base::kHostCode;
constexpr auto kHasStandIn = RuleBook::Base::kStandIn;

constexpr auto kCudaKernels = std::to_array<std::pair<std::string_view, RuleBook::Base>>({
#include "estimator/phantom/cuda_kernels.inc"
});

}  // namespace

CannotTell no_rule_for(std::string_view operation) {
  return {"memcast has no rule for the operator " + std::string(operation),
          "It is never counted as zero. docs/rules.md shows how to add a rule."};
}

RuleBook::RuleBook() {
  for (const auto& [name, base] : kCudaKernels) entries_[name] = {name, base};
}

void RuleBook::host_code(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) entries_[name] = {name, Base::kHostCode};
}

}  // namespace memcast
