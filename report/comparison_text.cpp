// A Comparison in words and as JSON.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/comparison.h"
#include "report/profile/json.h"
#include "report/rank_comparison.h"
#include "report/text/changes.h"
#include "report/text/grouping.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast {
namespace {

constexpr auto kPresences = std::to_array<std::string_view>({"both", "added", "removed"});

std::string presence_of(const ModuleDifference& row) {
  return std::string(kPresences.at(static_cast<std::size_t>(row.presence)));
}

std::string describe_side(const Profile& side) {
  std::string text =
      fmt::format("{} ({}{})", side.setup.model, side.origin(),
                  side.confidence() == Confidence::kExact ? "" : fmt::format(", {}", name_of(side.confidence())));
  if (side.out_of_memory) text += ", which runs out of memory in " + describe(side.out_of_memory->place);
  return text;
}

std::string allowance_note(const Difference& difference) {
  if (difference.allowed == 0) return "";
  if (difference.allowed == difference.bytes()) return "within the cuDNN allowance";
  return format_change(difference.error_beyond_allowance()) + " beyond the cuDNN allowance";
}

Json object(const Difference& difference) {
  return {{"a_bytes", difference.a},
          {"b_bytes", difference.b},
          {"cudnn_allowed_bytes", difference.allowed},
          {"error", difference.error()},
          {"error_beyond_allowance", difference.error_beyond_allowance()}};
}

Json object(const AlignedPoint& aligned) {
  Json point = JsonWriter::write(aligned.point.place);
  point["edge"] = name_of(aligned.point.edge);
  point["peak_allocated"] = object(aligned.allocated);
  point["non_model"] = object(aligned.non_model);
  return point;
}

Json object(const ComparedRank& rank) {
  Json row{{"rank", rank.seat.rank},
           {"world_size", rank.seat.world_size},
           {"card", JsonWriter::write(rank.seat.card)},
           {"measured", rank.is_measured},
           {"predicted", rank.is_predicted},
           {"passed", rank.is_measured ? Json(rank.passed) : Json()},
           {"peaks", Json::object()}};
  for (const auto& [name, difference] : rank.peaks) row["peaks"][name] = object(difference);
  return row;
}

Json object(const Profile& side) {
  return {{"model", side.setup.model},
          {"kind", name_of(side.kind)},
          {"origin", side.origin()},
          {"confidence", name_of(side.confidence())},
          {"fits", side.fits()}};
}

}  // namespace

Verdict verdict_of(const Comparison& comparison) {
  const std::string tolerance = format_percent(comparison.tolerance);
  std::string lead = comparison.passed ? "Agree within " + tolerance : "Differ by more than " + tolerance;
  if (comparison.a.fits() != comparison.b.fits()) lead = "Differ: only one runs out of memory";
  if (!comparison.peaks.empty()) {
    lead += (comparison.a.serving && comparison.b.serving ? ", KV tokens " : ", peak allocated ") +
            format_change(comparison.peaks[0].difference.error());
  }
  if (!comparison.ranks.empty()) lead += ", for " + describe(comparison.a.seat);
  Verdict verdict{lead,
                  comparison.passed ? Tone::kGood : Tone::kBad,
                  {"A is " + describe_side(comparison.a), "B is " + describe_side(comparison.b)}};
  if (!comparison.setup_changes.empty()) verdict.details.emplace_back("They come from different set-ups.");
  if (comparison.is_cut_short) verdict.details.emplace_back("Only what happened until memory ran out is compared.");
  if (!comparison.ranks.empty() && std::ranges::none_of(comparison.ranks, [](const ComparedRank& rank) {
        return rank.is_measured && rank.is_predicted;
      }))
    verdict.details.emplace_back("No rank was both measured and predicted. Give --cards, or --rank.");
  return verdict;
}

Table peaks_table(const Comparison& comparison) {
  Table table("<>>>><", {"peak", "A", "B", "B - A", "error", ""});
  for (const auto& [name, difference] : comparison.peaks) {
    table.add({name, format_bytes(difference.a), format_bytes(difference.b), format_signed_bytes(difference.bytes()),
               format_change(difference.error()), allowance_note(difference)});
  }
  return table;
}

Table curve_table(const Comparison& comparison) {
  Table table("<><");
  if (comparison.curve.empty()) return table;
  const auto add_point = [&](const char* label, std::optional<std::size_t> index, Difference AlignedPoint::* figure) {
    if (!index) return;
    const AlignedPoint& point = comparison.curve[*index];
    table.add({label, format_change((point.*figure).error_beyond_allowance()), describe(point.point)});
  };
  table.add({"Aligned points", std::to_string(comparison.curve.size()),
             fmt::format("of {} in A and {} in B", comparison.a.curve.size(), comparison.b.curve.size())});
  table.add({"Mean error", format_change(comparison.mean_error).substr(comparison.mean_error > 0 ? 1 : 0)});
  if (!comparison.worst) table.add({"Worst error", format_change(0)});
  add_point("Worst error", comparison.worst, &AlignedPoint::allocated);
  add_point("First divergence", comparison.first_divergence, &AlignedPoint::allocated);
  if (comparison.first_non_model_divergence != comparison.first_divergence) {
    add_point("In non-model data", comparison.first_non_model_divergence, &AlignedPoint::non_model);
  }
  const auto allowed =
      std::ranges::count_if(comparison.curve, [](const AlignedPoint& point) { return point.allocated.allowed != 0; });
  if (allowed > 0) table.add({"cuDNN allowance", std::to_string(allowed), "points use it; the errors are beyond it"});
  return table;
}

Table modules_table(const Comparison& comparison) {
  using enum ModuleDifference::Presence;
  const std::vector<ModuleDifference>& rows = comparison.modules;
  const bool has_peak = comparison.knows_peak_contents();
  std::vector<ModuleShare> weights;
  weights.reserve(rows.size());
  for (const ModuleDifference& row : rows)
    weights.push_back({row.module, std::max(std::abs(row.at_peak.bytes()), std::abs(row.rise.bytes()))});
  Table table("<>><", {"module", "own rise", has_peak ? "at the peak" : "", ""});
  for (const Group& group : group_modules(weights, kAccount)) {
    const auto change = [&](Difference ModuleDifference::* figure) {
      return format_signed_bytes(sum_of(group, [&](std::size_t index) { return (rows[index].*figure).bytes(); }));
    };
    const auto count = [&](auto presence) {
      return std::ranges::count(group.members, presence, [&](std::size_t index) { return rows[index].presence; });
    };
    std::string note = count(kBoth) < std::ssize(group.members) ? presence_of(rows[group.members.front()]) : "";
    if (!note.empty() && count(rows[group.members.front()].presence) < std::ssize(group.members))
      note = fmt::format("{} added, {} removed", count(kAdded), count(kRemoved));
    table.add({group.name, change(&ModuleDifference::rise), has_peak ? change(&ModuleDifference::at_peak) : "", note});
  }
  return table;
}

std::string render_terminal(const Comparison& comparison, Colour colour) {
  return render_terminal(verdict_of(comparison), colour) +
         section("Different set-ups", changes_table(comparison.setup_changes, "A", "B").render(), colour) +
         section("Ranks and cards", table_of_compared_ranks(comparison).render(), colour) +
         section("Peaks", peaks_table(comparison).render(), colour) +
         section("Curve", curve_table(comparison).render(), colour) +
         section("Categories that differ at the peak, B - A", changes_table(comparison.categories).render(), colour) +
         section("Modules that explain the difference, B - A", modules_table(comparison).render(), colour) +
         section("Lines that differ at the peak, B - A", changes_table(comparison.lines).render(), colour);
}

std::string render_json(const Comparison& comparison) {
  const auto point_at = [&](std::optional<std::size_t> index) {
    return index ? object(comparison.curve[*index]) : Json();
  };
  Json document{{"schema_version", 1},
                {"kind", "comparison"},
                {"passed", comparison.passed},
                {"tolerance", comparison.tolerance},
                {"a", object(comparison.a)},
                {"b", object(comparison.b)},
                {"setup_changes", Json::array()},
                {"peaks", Json::object()},
                {"mean_error", comparison.mean_error},
                {"worst", point_at(comparison.worst)},
                {"first_divergence", point_at(comparison.first_divergence)},
                {"first_non_model_divergence", point_at(comparison.first_non_model_divergence)},
                {"categories", JsonWriter::write(comparison.categories)},
                {"lines", JsonWriter::write(comparison.lines)},
                {"modules", Json::array()},
                {"curve", Json::array()}};
  for (const SetupChange& change : comparison.setup_changes) {
    document["setup_changes"].push_back({{"what", change.what}, {"a", change.before}, {"b", change.after}});
  }
  for (const auto& [name, difference] : comparison.peaks) document["peaks"][name] = object(difference);
  for (const ModuleDifference& row : comparison.modules) {
    document["modules"].push_back(
        {{"module", JsonWriter::write(row.module)},
         {"presence", presence_of(row)},
         {"rise_change_bytes", row.rise.bytes()},
         {"at_peak_change_bytes", comparison.knows_peak_contents() ? Json(row.at_peak.bytes()) : Json()}});
  }
  for (const AlignedPoint& point : comparison.curve) document["curve"].push_back(object(point));
  for (const ComparedRank& rank : comparison.ranks) document["ranks"].push_back(object(rank));
  return format_json(document, 2);
}

}  // namespace memcast
