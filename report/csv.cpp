#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "report/profile/json.h"
#include "report/render.h"
#include "support/text.h"

namespace memcast {
namespace {

// Programs may count on these positions, so a new column goes at the end.
// clang-format off
constexpr auto kColumns = std::to_array<std::string_view>({
    "record", "name", "value", "step", "micro_batch", "phase", "module", "call", "edge",
    "peak_allocated_bytes", "end_allocated_bytes", "peak_reserved_bytes", "model_bytes", "non_model_bytes",
    "type", "leaf", "fwd_out_bytes", "fwd_tmp_bytes", "fwd_scratch_bytes", "bwd_out_bytes", "bwd_tmp_bytes",
    "bytes", "category", "shape", "dtype", "dtype_inferred", "made_by", "kept_by", "confidence", "text", "source",
    "fill", "seconds", "peak_active_bytes", "cudnn_allowance_bytes",
    "parameters_bytes", "buffers_bytes", "gradients_bytes", "optimizer_bytes", "constants_bytes", "inputs_bytes",
    "activations_bytes", "temporaries_bytes", "workspaces_bytes", "default", "kv_cache_bytes",
    "shards_bytes", "gathered_bytes", "buckets_bytes", "rank", "card",
    "copies_bytes", "loaded_bytes", "library_source", "cause", "fix"});
// clang-format on

std::string text_cell(std::string_view raw) {
  std::string text = printable(raw);
  // A spreadsheet would run these as formulas.
  if (trim(text).find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of("\",;") == std::string::npos) return text;
  return fmt::format("\"{}\"", fmt::join(split(text, '"'), "\"\""));
}

std::string cell(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return text_cell(value.get_ref<const std::string&>());
  if (value.is_array()) return format_shape(value.get<std::vector<std::int64_t>>());
  return value.dump();
}

void add_row(std::string& csv, std::string_view record, const Json& fields) {
  std::array<std::string, kColumns.size()> cells{std::string(record)};
  const auto fill = [&](std::string_view column, const Json& value) {
    cells.at(static_cast<std::size_t>(std::ranges::find(kColumns, column) - kColumns.begin())) = cell(value);
  };
  for (const auto& [key, value] : fields.items()) {
    if (value.is_object()) {
      for (const auto& [category, bytes] : value.items()) fill(category + "_bytes", bytes);
    } else {
      fill(key.empty() ? "text" : key, value);  // A plain string is its own one item, without a key.
    }
  }
  csv += fmt::format("{}\n", fmt::join(cells, ","));
}

/// Each list becomes rows of its own name, and each single value a name-and-value row of its parent.
void add_members(std::string& csv, std::string_view record, const Json& parent) {
  for (const auto& [key, value] : parent.items()) {
    if (value.is_array()) {
      for (const Json& row : value) add_row(csv, key, row);
    } else if (value.is_object()) {
      add_members(csv, key, value);
    } else {
      add_row(csv, record, {{"name", key}, {"value", value}});
    }
  }
}

}  // namespace

std::string render_csv(const Profile& profile) {
  std::string csv = fmt::format("{}\n", fmt::join(kColumns, ","));
  Json document = to_document(profile);
  document.erase("ranks");
  document.erase("frames");
  for (Json& tensor : document["peak_tensors"]) tensor.erase("stack");
  add_members(csv, "profile", document);
  for (const auto& [seat, peak, fits] : profile.ranks) {
    add_row(csv, "ranks",
            {{"rank", seat.rank},
             {"card", JsonWriter::write(seat.card)},
             {"peak_allocated_bytes", peak.allocated},
             {"peak_active_bytes", peak.active},
             {"peak_reserved_bytes", peak.reserved}});
  }
  return csv;
}

}  // namespace memcast
