#include "ir/dtypes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "support/errors.h"
#include "support/text.h"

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
    {"uint16", c10::kUInt16},
    {"uint32", c10::kUInt32},
    {"uint64", c10::kUInt64},
    {"bool", c10::kBool},
    {"complex64", c10::kComplexFloat},
    {"complex128", c10::kComplexDouble},
});

constexpr auto kAliases = std::to_array<NamedDtype>({
    {"float", c10::kFloat},
    {"fp32", c10::kFloat},
    {"f32", c10::kFloat},
    {"half", c10::kHalf},
    {"fp16", c10::kHalf},
    {"f16", c10::kHalf},
    {"bf16", c10::kBFloat16},
    {"double", c10::kDouble},
    {"fp64", c10::kDouble},
    {"f64", c10::kDouble},
    {"long", c10::kLong},
    {"i64", c10::kLong},
    {"int", c10::kInt},
    {"i32", c10::kInt},
    {"short", c10::kShort},
    {"byte", c10::kByte},
    {"u8", c10::kByte},
    {"cfloat", c10::kComplexFloat},
    {"cdouble", c10::kComplexDouble},
});

}  // namespace

c10::ScalarType parse_dtype(std::string_view name) {
  std::string written = lowercase(trim(name));
  if (written.starts_with("torch.")) written.erase(0, 6);
  std::vector<std::string> names;
  for (const std::span<const NamedDtype> table :
       {std::span<const NamedDtype>(kDtypes), std::span<const NamedDtype>(kAliases)}) {
    for (const NamedDtype& named : table) {
      if (named.name == written) return named.dtype;
      names.emplace_back(named.name);
    }
  }
  throw BadInput(fmt::format("'{}' is not a dtype", name),
                 fmt::format("{}Use one of {}.", suggest(written, names),
                             fmt::join(std::span(names).first(kDtypes.size()), ", ")));
}

std::string_view name_of(c10::ScalarType dtype) {
  const auto* found = std::ranges::find(kDtypes, dtype, &NamedDtype::dtype);
  return found != kDtypes.end() ? found->name : c10::toString(dtype);
}

}  // namespace memcast
