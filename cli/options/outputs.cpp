#include "cli/options/outputs.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "cli/common/options.h"
#include "ir/archive/file_signature.h"
#include "report/rank_comparison.h"
#include "report/render.h"
#include "snapshot/snapshot.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/shares.h"

namespace memcast::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStandardOutput = "-";
constexpr const char* kOutputGroup = "Output files, or - for standard output";
constexpr auto kAxes = std::to_array<Named<Axis>>({{"boundaries", Axis::kPoints}, {"time", Axis::kTime}});

fs::path resolved(const std::string& path) {
  std::error_code unreadable;  // Reported when the file is opened.
  return path == kStandardOutput ? fs::path(path) : fs::weakly_canonical(fs::absolute(path, unreadable), unreadable);
}

/// A slip of the keyboard must not cost a file that no report ever replaces.
const char* kind_worth_keeping(const std::string& path) {
  const std::string start = read_start(path, kSignatureBytes);
  if (is_pickle(start) && read_start(path, 100).find(kPredictedKey) != std::string::npos) return nullptr;
  const bool is_utf16 =
      start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff");  // As PowerShell saves a report.
  const bool is_binary = start.find('\0') != std::string::npos && !is_utf16;
  if (is_binary || start.starts_with(kStrippedMagic) || start.starts_with(kGitLfsMagic) || start.starts_with('\x80')) {
    return "a model, or another file that is not text";
  }
  return start.find(R"("kind": "baseline")") < 100 ? "a gate's baseline" : nullptr;
}

}  // namespace

void Outputs::offer(CLI::App& command, const std::string& flag, const std::string& help) {
  command.add_option(flag, destinations_[flag], help)->type_name("FILE")->group(kOutputGroup);
}

void Outputs::check(const std::vector<std::string>& inputs) const {
  std::set<fs::path> taken;
  for (const std::string& input : inputs) taken.insert(resolved(input));
  for (const auto& [flag, destination] : destinations_) {
    if (destination.empty()) continue;
    if (!taken.insert(resolved(destination)).second) {
      throw BadInput(fmt::format("writing to {} would overwrite an input or another output", destination),
                     "Give each output a file of its own.");
    }
    if (destination == kStandardOutput) continue;
    require_folder_for(destination);  // Before a long run, and not after it.
    if (const char* kind = kind_worth_keeping(destination)) {
      throw BadInput(fmt::format("writing to {} would overwrite {}", destination, kind),
                     fmt::format("Give {} a name of its own, or delete that file first.", flag));
    }
  }
}

void Outputs::deliver(const std::string& flag, const Render& render, const Console& console) const {
  if (!wants(flag)) return;
  if (destinations_.at(flag) == kStandardOutput) {
    console.out << render();
  } else {
    write_file(destinations_.at(flag), render());
  }
}

void Outputs::show(const Render& render, const Console& console) const {
  if (std::ranges::none_of(destinations_, [](const auto& entry) { return entry.second == kStandardOutput; })) {
    console.out << render();
  }
}

void ProfileOutputs::offer_all(CLI::App& command) {
  offer(command, "--json", "The whole profile");
  offer(command, "--csv", "The whole profile, as one table");
  offer(command, "--html", "A page with the curve, the modules and the tensors at the peak");
  offer(command, "--svg", "The curve as a picture");
}

void ProfileOutputs::offer_axis(CLI::App& command) {
  add_choice(command, "--axis", axis_, kAxes, "The horizontal axis of a measured curve in --svg");
}

void ProfileOutputs::deliver_all(const Profile& profile, const Console& console) const {
  show([&] { return render_terminal(profile, console.colour); }, console);
  deliver("--json", [&] { return render_json(profile); }, console);
  deliver("--csv", [&] { return render_csv(profile); }, console);
  deliver("--html", [&] { return render_html(profile); }, console);
  deliver("--svg", [&] { return render_svg(chart_of(profile), axis_); }, console);
}

void ComparisonOutputs::offer_all(CLI::App& command) {
  add_text(
      command, "--tolerance", "PERCENT", [this](const std::string& text) { tolerance_ = parse_percent(text); },
      "Exit 1 if a peak or a point of the curve differs by more")
      ->default_str(format_percent(tolerance_));
  offer(command, "--json", "The whole comparison");
  offer(command, "--html", "A page with both curves and their difference");
  offer(command, "--svg", "Both curves as a picture");
}

void ComparisonOutputs::judge(Profile a, Profile b, const Console& console) const {
  const Comparison comparison = compare_by_rank(std::move(a), std::move(b), tolerance_);
  show([&] { return render_terminal(comparison, console.colour); }, console);
  deliver("--json", [&] { return render_json(comparison); }, console);
  deliver("--html", [&] { return render_html(comparison); }, console);
  deliver("--svg", [&] { return render_svg(chart_of(comparison)); }, console);
  if (!comparison.passed) exit_with(kFailed);
}

}  // namespace memcast::cli
