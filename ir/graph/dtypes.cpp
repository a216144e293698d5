#include "ir/graph/dtypes.h"

#include <algorithm>
#include <array>

#include "job/dtype_names.h"

namespace memcast {
namespace {

/// In the order of their names.
constexpr std::array kDtypes{c10::kFloat,  c10::kHalf,   c10::kBFloat16, c10::kDouble,       c10::kLong,
                             c10::kInt,    c10::kShort,  c10::kChar,     c10::kByte,         c10::kUInt16,
                             c10::kUInt32, c10::kUInt64, c10::kBool,     c10::kComplexFloat, c10::kComplexDouble};
static_assert(kDtypes.size() == kDtypeNames.size());

}  // namespace

c10::ScalarType parse_dtype(std::string_view name) {
  return kDtypes.at(
      static_cast<std::size_t>(std::ranges::find(kDtypeNames, usual_dtype_name(name)) - kDtypeNames.begin()));
}

std::string_view name_of(c10::ScalarType dtype) {
  const auto index = static_cast<std::size_t>(std::ranges::find(kDtypes, dtype) - kDtypes.begin());
  return index < kDtypes.size() ? kDtypeNames.at(index) : c10::toString(dtype);
}

}  // namespace memcast
