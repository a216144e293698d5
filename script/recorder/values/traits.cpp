#include "script/recorder/values/traits.h"

#include <algorithm>

namespace memcast {
namespace {

using Names = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view name, Names names) { return std::ranges::find(names, name) != names.end(); }

bool has_one_of(std::string_view name, Names parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
}

}  // namespace

Traits::Traits(const c10::OperatorHandle& operation)
    : name(operation.schema().name().substr(operation.schema().name().rfind(':') + 1)),
      overwrites(
          is_one_of(name, {"copy_", "fill_", "zero_", "random_", "uniform_", "normal_", "bernoulli_", "exponential_"})),
      is_foreign(!operation.schema().name().starts_with("aten::")),
      factorizes(!is_foreign && has_one_of(name, {"cholesky", "linalg_eig", "_svd", "linalg_qr", "geqrf", "ormqr",
                                                  "linalg_lu", "linalg_ldl", "linalg_inv", "linalg_solve_ex",
                                                  "linalg_det", "slogdet", "lstsq", "householder"})),
      is_random(operation.hasTag(at::Tag::nondeterministic_seeded)),
      compares(is_one_of(name, {"eq", "ne", "lt", "le", "gt", "ge", "isin"})),
      picks(is_one_of(name, {"index", "index_select", "gather", "masked_select", "take"})),
      generator(operation.schema().argumentIndexWithName("generator")),
      dimension(operation.schema().argumentIndexWithName("dim")) {
  is_opaque = name.ends_with("mm") || has_one_of(name, {"addmm", "conv", "attention", "cudnn", "_backward"}) ||
              is_foreign || factorizes || (is_random && !generator);
  ranks = is_one_of(name, {"argmax", "argmin", "multinomial"}) ||
          (is_one_of(name, {"topk", "sort", "max", "min"}) && operation.schema().returns().size() == 2);
  is_product =
      !is_foreign &&
      (name.starts_with("_scaled_dot_product_") ||
       is_one_of(name, {"mm", "addmm", "addmm_", "bmm", "baddbmm", "_addmm_activation", "_scaled_mm", "_int_mm",
                        "_grouped_mm", "cudnn_convolution", "cudnn_convolution_transpose", "convolution_backward"}));
  const std::vector<c10::Argument>& results = operation.schema().returns();
  if (factorizes && !results.empty() && results.back().name() == "info") status = results.size() - 1;
  if (name == "nonzero") sizing = Sizing::kByFlags;
  if (has_one_of(name, {"unique"})) sizing = Sizing::kByDistinct;
  if (is_one_of(name, {"bincount", "repeat_interleave"})) sizing = Sizing::kByCounts;
}

bool Traits::is_followed(const c10::OperatorHandle& operation, c10::DispatchKey key) {
  const c10::FunctionSchema& schema = operation.schema();
  const auto is_view = [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !result.alias_info()->isWrite();
  };
  if (operation.hasTag(at::Tag::inplace_view) || std::ranges::any_of(schema.returns(), is_view) ||
      has_one_of(schema.name(),
                 {"empty", "resize", "::set_", "is_set_to", "record_stream", "pinned", "_choice", "_assert", "c10d"})) {
    return false;
  }
  return operation.hasKernelForDispatchKey(key) || (key == c10::DispatchKey::CUDA && schema.name() == "aten::copy_");
}

}  // namespace memcast
