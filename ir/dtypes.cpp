#include "ir/dtypes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "support/errors.h"

namespace memcast {
namespace {

struct NamedDtype {
  std::string_view name;
  c10::ScalarType dtype;
};

constexpr auto kDtypes = std::to_array<NamedDtype>({
    {"float32", c10::kFloat},
    {"float16", c10::kHalf},
    {"bfloat16", c10::kBFloat16},
    {"float64", c10::kDouble},
    {"int64", c10::kLong},
    {"int32", c10::kInt},
    {"int16", c10::kShort},
    {"int8", c10::kChar},
    {"uint8", c10::kByte},
    {"bool", c10::kBool},
    {"complex64", c10::kComplexFloat},
    {"complex128", c10::kComplexDouble},
});

}  // namespace

c10::ScalarType parse_dtype(std::string_view name) {
  const auto* found = std::ranges::find(kDtypes, name, &NamedDtype::name);
  if (found == kDtypes.end()) {
    throw BadInput(fmt::format("'{}' is not a dtype", name),
                   fmt::format("Use one of {}.", fmt::join(std::views::transform(kDtypes, &NamedDtype::name), ", ")));
  }
  return found->dtype;
}

std::string_view name_of(c10::ScalarType dtype) {
  const auto* found = std::ranges::find(kDtypes, dtype, &NamedDtype::dtype);
  return found != kDtypes.end() ? found->name : c10::toString(dtype);
}

}  // namespace memcast
