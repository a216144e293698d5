#include <fmt/color.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <span>

#include "report/render.h"
#include "report/table.h"
#include "support/text.h"

namespace memcast {
namespace {

constexpr std::size_t kTopRows = 5;
constexpr std::size_t kCurveWidth = 68;

std::string styled(Colour colour, fmt::text_style style, const std::string& text) {
  return colour == Colour::kOn ? fmt::format(style, "{}", text) : text;
}

std::string percent(Bytes part, Bytes whole) {
  if (whole <= 0) return "-";
  const double share = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  return part > 0 && share < 1 ? "<1%" : fmt::format("{:.0f}%", share);
}

std::string describe(const Place& place, const std::string& operation) {
  return operation.empty() || place.phase == Phase::kLoad ? describe(place)
                                                          : fmt::format("{}, in {}", describe(place), operation);
}

std::string verdict(const Profile& profile, Colour colour) {
  const Setup& setup = profile.setup;
  const Bytes need = setup.usable_given ? profile.peak.reserved : profile.peak.device();
  const Bytes room = setup.usable_given ? setup.usable_bytes : setup.total_bytes;
  const bool is_sure = profile.confidence() != Confidence::kApproximate;
  const char* const fits = is_sure ? "Fits" : "Probably fits";
  const char* const overflows = is_sure ? "Does not fit" : "Probably does not fit";
  const auto ink =
      profile.fits() ? (is_sure ? fmt::terminal_color::green : fmt::terminal_color::yellow) : fmt::terminal_color::red;
  std::string text =
      styled(colour, fmt::emphasis::bold | fmt::fg(ink),
             fmt::format("{} on {}: {} of {}{} ({})", profile.fits() ? fits : overflows, setup.gpu, format_bytes(need),
                         format_bytes(room), setup.usable_given ? " usable" : "", percent(need, room)));
  if (const auto& failure = profile.out_of_memory) {
    text += fmt::format("\n  Runs out in {}.", printable(describe(failure->place, failure->operation)));
    text += fmt::format("\n  It asks for {} with {} allocated and {} reserved, of {} usable.",
                        format_bytes(failure->requested), format_bytes(failure->allocated),
                        format_bytes(failure->reserved), format_bytes(setup.usable_bytes));
    text += fmt::format("\n  The whole job is short by {}. The figures below are for a card with room to spare.",
                        format_bytes(failure->short_by));
  }
  return text + '\n';
}

std::string peaks(const Profile& profile) {
  const Peak& peak = profile.peak;
  Table table("<><");
  table.add({"Peak allocated", format_bytes(peak.allocated), describe(peak.place, peak.operation)});
  table.add({"Peak active", format_bytes(peak.active)});
  table.add({"Peak reserved", format_bytes(peak.reserved),
             profile.malloc_retries == 0 ? "no cudaMalloc retries"
                                         : fmt::format("{} cudaMalloc {}", profile.malloc_retries,
                                                       profile.malloc_retries == 1 ? "retry" : "retries")});
  table.add({"CUDA context", format_bytes(peak.context)});
  if (peak.cudnn_allowance > 0) {
    table.add({"cuDNN allowance", format_bytes(peak.cudnn_allowance), "a margin for convolution workspaces"});
  }
  table.add({"Device total", format_bytes(peak.device()),
             percent(peak.device(), profile.setup.total_bytes) + " of the card"});
  return table.render();
}

std::string categories_at_peak(const Profile& profile) {
  Table table("<>>");
  for (const auto& [category, bytes] : peak_by_category(profile)) {
    table.add({std::string(name_of(category)), format_bytes(bytes), percent(bytes, profile.peak.allocated)});
  }
  return table.render();
}

std::string modules_at_peak(const Profile& profile) {
  const auto shares = peak_by_module(profile);
  Table table("<>>");
  Bytes rest = profile.peak.allocated;
  for (const auto& [module, bytes] : std::span(shares).first(std::min(shares.size(), kTopRows))) {
    table.add(
        {module ? module_label(*module) : "(no module)", format_bytes(bytes), percent(bytes, profile.peak.allocated)});
    rest -= bytes;
  }
  if (shares.size() > kTopRows) {
    table.add({count_of(shares.size() - kTopRows, "other"), format_bytes(rest), percent(rest, profile.peak.allocated)});
  }
  return table.render();
}

std::string tensors_at_peak(const Profile& profile) {
  const std::span tensors(profile.alive_at_peak);
  Table table("><<<");
  for (const LiveTensor& tensor : tensors.first(std::min(tensors.size(), kTopRows))) {
    const std::string owner = tensor.module ? " of " + module_label(*tensor.module) : "";
    table.add({format_bytes(tensor.bytes), format_tensor(tensor.shape, tensor.dtype), tensor.made_by + owner,
               tensor.kept_by});
  }
  return table.render();
}

/// The last step's curve, with its phases marked below. A column that covers several points shows their maximum.
std::string curve(const Profile& profile) {
  constexpr std::array kBars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto first =
      std::ranges::find(profile.curve, profile.setup.steps, [](const CurvePoint& point) { return point.place.step; });
  const std::span points(first, profile.curve.end());
  if (points.empty()) return "";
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
    if (covered.back().place.phase != labelled && labels.size() <= column) {
      labelled = covered.back().place.phase;
      labels.resize(column, ' ');
      labels += fmt::format("{} ", name_of(labelled));
    }
  }
  return fmt::format("  {}\n  {}\n  Up to {}\n", bars, trim(labels), format_bytes(highest));
}

std::string heaviest_modules(const Profile& profile) {
  constexpr std::array kFigures{&ModuleFigures::fwd_out, &ModuleFigures::fwd_tmp, &ModuleFigures::fwd_scratch,
                                &ModuleFigures::bwd_out, &ModuleFigures::bwd_tmp};
  std::vector<ModuleFigures> rows = profile.modules;
  std::ranges::stable_sort(rows, std::greater(), [](const ModuleFigures& row) {
    return row.fwd_out + row.fwd_tmp + row.fwd_scratch + row.bwd_out + row.bwd_tmp;
  });
  Table table("<<>>>>>");
  table.add({"module", "type", "fwd_out", "fwd_tmp", "fwd_scratch", "bwd_out", "bwd_tmp"});
  const auto add = [&](std::vector<std::string> cells, std::span<const ModuleFigures> summed) {
    for (const auto figure : kFigures) {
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

std::string method(const Profile& profile) {
  const Setup& setup = profile.setup;
  std::vector<std::string> step{setup.mode};
  if (setup.mode == "train") step.push_back("optimizer " + setup.optimizer);
  if (setup.dtype) step.push_back("weights in " + *setup.dtype);
  if (setup.autocast) step.push_back("autocast to " + *setup.autocast);
  step.push_back(count_of(static_cast<std::size_t>(setup.steps), "step"));

  Table table("<<");
  table.add({"Job", fmt::format("{}: {}", setup.model, fmt::join(step, ", "))});
  for (const Input& input : setup.inputs) {
    table.add({"Input", fmt::format("{} = {}{}", input.name, format_tensor(input.shape, input.dtype),
                                    input.dtype_inferred ? " (dtype inferred)" : "")});
  }
  table.add({"Runtime", fmt::format("PyTorch {}, TorchScript's interpreter without fusion", setup.torch)});
  table.add({"Confidence", std::string(name_of(profile.confidence()))});
  for (const Assumption& assumption : profile.assumptions) {
    const std::string source = assumption.source.empty() ? "" : fmt::format(" ({})", assumption.source);
    table.add({"Assumes", assumption.module
                              ? fmt::format("{}{}: {}", module_label(*assumption.module), source, assumption.text)
                              : assumption.text});
  }
  return table.render();
}

}  // namespace

std::string render_terminal(const Profile& profile, Colour colour) {
  std::string text = fmt::format("{}\n{}", verdict(profile, colour), peaks(profile));
  const auto add_section = [&](const std::string& title, const std::string& body) {
    text += fmt::format("\n{}\n{}", styled(colour, fmt::emphasis::bold, title), body);
  };
  add_section("Alive at the peak, by category", categories_at_peak(profile));
  add_section("Alive at the peak, by module", modules_at_peak(profile));
  add_section("Largest tensors at the peak", tensors_at_peak(profile));
  add_section(fmt::format("Non-model data in step {}", profile.setup.steps), curve(profile));
  add_section("Heaviest modules", heaviest_modules(profile));
  add_section("Predicted for", method(profile));
  return text;
}

}  // namespace memcast
