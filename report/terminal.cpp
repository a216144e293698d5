#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "report/render.h"
#include "report/text/peak_tables.h"
#include "report/text/summary.h"
#include "support/text.h"

namespace memcast {
namespace {

constexpr std::size_t kTopRows = 5;
constexpr std::size_t kCurveWidth = 68;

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

}  // namespace

std::string render_terminal(const Profile& profile, Colour colour) {
  std::string text = render_terminal(verdict_of(profile), colour);
  text += section("Why", describe_findings(profile.findings), colour) + '\n' + peaks_table(profile).render();
  if (profile.cards_with_room) text += fmt::format("\n  {}\n", printable(describe_cards_with_room(profile)));
  const auto add = [&](const std::string& title, const std::string& body) { text += section(title, body, colour); };
  if (profile.serving) return text + section(method_title(profile), method_table(profile).render(), colour);
  add("Ranks and cards that were run", ranks_table(profile).render());
  add("Peaks of each step", steps_table(profile).render());
  add("Alive at the peak, by category", categories_table(profile).render());
  add("Alive at the peak, by module", modules_table(profile).render());
  add("Alive at the peak, by line", lines_table(profile).render());
  add("Largest tensors at the peak", tensors_table(profile.alive_at_peak, kTopRows).render());
  if (!profile.curve.empty()) {
    const int step = profile.shown_step();
    add(step > 0 ? fmt::format("Non-model data in step {}", step) : "Non-model data", curve(profile));
  }
  add("Heaviest modules", heaviest_modules_table(profile).render());
  add(method_title(profile), method_table(profile).render());
  return text;
}

}  // namespace memcast
