#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <span>

#include "report/render.h"
#include "report/text/summary.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast {
namespace {

constexpr std::size_t kTopRows = 5;
constexpr std::size_t kCurveWidth = 68;

std::string categories_at_peak(const Profile& profile) {
  Table table("<>>");
  for (const auto& [category, bytes] : peak_by_category(profile)) {
    table.add({std::string(name_of(category)), format_bytes(bytes), format_share(bytes, profile.peak.allocated)});
  }
  return table.render();
}

std::string modules_at_peak(const Profile& profile) {
  const auto shares = peak_by_module(profile);
  Table table("<>>");
  Bytes rest = profile.peak.allocated;
  for (const auto& [module, bytes] : std::span(shares).first(std::min(shares.size(), kTopRows))) {
    table.add({owner_label(module), format_bytes(bytes), format_share(bytes, profile.peak.allocated)});
    rest -= bytes;
  }
  if (shares.size() > kTopRows) {
    table.add(
        {count_of(shares.size() - kTopRows, "other"), format_bytes(rest), format_share(rest, profile.peak.allocated)});
  }
  return table.render();
}

/// One step's curve, with its phases marked below. A column that covers several points shows their maximum.
std::string curve(const Profile& profile) {
  constexpr std::array kBars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto step_of = [](const CurvePoint& point) { return point.place.step; };
  const auto first = std::ranges::find(profile.curve.begin(), profile.curve.end() - 1, profile.shown_step(), step_of);
  const std::span points(first, std::find_if(first, profile.curve.end(), [&](const CurvePoint& point) {
                           return step_of(point) != step_of(*first);
                         }));
  const Bytes highest = std::ranges::max(points, {}, &CurvePoint::non_model).non_model();
  std::string bars;
  std::string labels;
  Phase labelled = Phase::kLoad;
  for (std::size_t column = 0; column < kCurveWidth; ++column) {
    const std::size_t from = column * points.size() / kCurveWidth;
    const std::size_t to = std::max((column + 1) * points.size() / kCurveWidth, from + 1);
    const auto covered = points.subspan(from, to - from);
    const Bytes bytes = std::ranges::max(covered, {}, &CurvePoint::non_model).non_model();
    const Bytes level = ceil_div(std::max<Bytes>(bytes, 1), ceil_div(std::max<Bytes>(highest, 1), std::ssize(kBars)));
    bars += kBars.at(static_cast<std::size_t>(level - 1));
    const Phase phase = covered.back().place.phase;
    if (phase != labelled && phase != Phase::kRecompute && labels.size() <= column) {
      labelled = phase;
      labels.resize(column, ' ');
      labels += fmt::format("{} ", name_of(labelled));
    }
  }
  return fmt::format("  {}\n  {}\n  Up to {}\n", bars, trim(labels), format_bytes(highest));
}

std::string heaviest_modules(const Profile& profile) {
  std::vector<ModuleFigures> rows = profile.modules;
  std::ranges::stable_sort(rows, std::greater(), [](const ModuleFigures& row) {
    return row.fwd_out + row.fwd_tmp + row.fwd_scratch + row.bwd_out + row.bwd_tmp;
  });
  Table table("<<>>>>>", {"module", "type", "fwd_out", "fwd_tmp", "fwd_scratch", "bwd_out", "bwd_tmp"});
  const auto add = [&](std::vector<std::string> cells, std::span<const ModuleFigures> summed) {
    for (const auto& [name, figure] : kModuleFigures) {
      cells.push_back(format_bytes(
          std::transform_reduce(summed.begin(), summed.end(), Bytes{0}, std::plus(), std::mem_fn(figure))));
    }
    table.add(std::move(cells));
  };
  const std::size_t shown = std::min(rows.size(), kTopRows);
  for (const ModuleFigures& row : std::span(rows).first(shown)) {
    const std::string call = row.call > 0 ? fmt::format(" (call {})", row.call) : "";
    add({module_label(row.module) + call, row.is_leaf ? row.type : row.type + ", own operators"}, {&row, 1});
  }
  if (rows.size() > shown) add({count_of(rows.size() - shown, "other"), ""}, std::span(rows).subspan(shown));
  return table.render();
}

}  // namespace

std::string render_terminal(const Profile& profile, Colour colour) {
  std::string text = fmt::format("{}\n{}", render_terminal(verdict_of(profile), colour), peaks_table(profile).render());
  if (profile.cards_with_room) text += fmt::format("\n  {}\n", printable(describe_cards_with_room(profile)));
  const auto add = [&](const std::string& title, const std::string& body) { text += section(title, body, colour); };
  add("Ranks and cards that were run", ranks_table(profile).render());
  add("Peaks of each step", steps_table(profile).render());
  add("Alive at the peak, by category", categories_at_peak(profile));
  add("Alive at the peak, by module", modules_at_peak(profile));
  add("Largest tensors at the peak", tensors_table(profile.alive_at_peak, kTopRows).render());
  if (!profile.curve.empty()) {
    const int step = profile.shown_step();
    add(step > 0 ? fmt::format("Non-model data in step {}", step) : "Non-model data", curve(profile));
  }
  add("Heaviest modules", heaviest_modules(profile));
  add(method_title(profile), method_table(profile).render());
  return text;
}

}  // namespace memcast
