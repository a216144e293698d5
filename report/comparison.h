// Two profiles, side by side. docs/validation.md gives the rules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/profile/profile.h"
#include "report/text/summary.h"

namespace memcast {

/// One figure in both profiles.
struct Difference {
  Bytes a = 0;
  Bytes b = 0;
  Bytes allowed = 0;  ///< The part of `b - a` that cuDNN's workspaces account for, with its sign.

  [[nodiscard]] Bytes bytes() const { return b - a; }

  /// Of `b`, as a signed share of `a`.
  [[nodiscard]] double error() const;
  [[nodiscard]] double error_beyond_allowance() const;
};

struct PeakDifference {
  std::string name;
  Difference difference;
};

/// A boundary that both curves have. It takes over the peaks of those before it that only one has.
struct AlignedPoint {
  CurvePoint point;  ///< For its place and edge.
  Difference allocated;
  Difference non_model;
};

struct ModuleDifference {
  enum class Presence : std::uint8_t { kBoth, kAdded, kRemoved };

  std::optional<std::string> module;
  Presence presence = Presence::kBoth;
  Difference at_peak;  ///< What is alive at the peak. Only predictions know it.
  Difference rise;     ///< How far its calls raise memory above where they found it, in the last common step.
};

/// One card of a job that has several.
struct ComparedRank {
  Seat seat;
  bool is_measured = true;
  bool is_predicted = true;  ///< Otherwise B has the peaks of the whole job.
  bool passed = true;
  std::vector<PeakDifference> peaks;
};

struct Comparison {
  Profile a;
  Profile b;
  double tolerance = 0;
  std::vector<SetupChange> setup_changes;
  std::vector<PeakDifference> peaks;
  std::vector<AlignedPoint> curve;
  double mean_error = 0;                        ///< Of the curve, without sign and beyond the allowance.
  std::optional<std::size_t> worst;             ///< In `curve`, as are the next two.
  std::optional<std::size_t> first_divergence;  ///< Beyond the tolerance.
  std::optional<std::size_t> first_non_model_divergence;
  std::vector<ModuleDifference> modules;    ///< Those that differ, the largest difference first.
  std::vector<Share<Category>> categories;  ///< The same at the peak, as B - A.
  std::vector<Share<SourceLines>> lines;
  std::vector<ComparedRank> ranks;
  bool passed = false;

  bool is_cut_short = false;  ///< A side ends where its memory ran out.

  [[nodiscard]] bool knows_peak_contents() const { return !a.alive_at_peak.empty() && !b.alive_at_peak.empty(); }
};

inline constexpr double kDefaultTolerance = 0.02;

Comparison compare(Profile a, Profile b, double tolerance = kDefaultTolerance);

Verdict verdict_of(const Comparison& comparison);
Table peaks_table(const Comparison& comparison);
Table curve_table(const Comparison& comparison);
Table modules_table(const Comparison& comparison);

std::string render_terminal(const Comparison& comparison, Colour colour);
std::string render_json(const Comparison& comparison);
std::string render_html(const Comparison& comparison);

}  // namespace memcast
