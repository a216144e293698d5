#include "job/dtype_names.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/errors.h"
#include "support/named.h"
#include "support/text.h"

namespace memcast {
namespace {

constexpr auto kAliases = std::to_array<Named<std::string_view>>({
    {"float", "float32"}, {"fp32", "float32"},  {"f32", "float32"},      {"half", "float16"},       {"fp16", "float16"},
    {"f16", "float16"},   {"bf16", "bfloat16"}, {"double", "float64"},   {"fp64", "float64"},       {"f64", "float64"},
    {"long", "int64"},    {"i64", "int64"},     {"int", "int32"},        {"i32", "int32"},          {"short", "int16"},
    {"byte", "uint8"},    {"u8", "uint8"},      {"cfloat", "complex64"}, {"cdouble", "complex128"},
});

}  // namespace

std::string_view usual_dtype_name(std::string_view name) {
  std::string written = lowercase(trim(name));
  if (written.starts_with("torch.")) written.erase(0, 6);
  if (const auto* usual = std::ranges::find(kDtypeNames, written); usual != kDtypeNames.end()) return *usual;
  std::vector<std::string> names(kDtypeNames.begin(), kDtypeNames.end());
  for (const auto& [alias, usual] : kAliases) {
    if (alias == written) return usual;
    names.emplace_back(alias);
  }
  throw BadInput(fmt::format("'{}' is not a dtype", name),
                 fmt::format("{}Use one of {}.", suggest(written, names), fmt::join(kDtypeNames, ", ")));
}

}  // namespace memcast
