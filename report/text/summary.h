// What a profile says, in the words that the terminal, the page and the gate share.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/profile/profile.h"
#include "report/text/style.h"
#include "report/text/table.h"

namespace memcast {

struct Verdict {
  std::string headline;
  Tone tone = Tone::kPlain;
  std::vector<std::string> details;
};

/// The headline, and each detail on an indented line.
std::string render_terminal(const Verdict& verdict, Colour colour);

Verdict verdict_of(const Profile& profile);

/// For an answer that a leak makes void after a few steps.
Verdict leak_verdict(const Profile& profile, const Verdict& for_first_steps);

/// The sentence that names the options to choose between.
std::string how_to_settle(const HeavierJob& heavier);

/// `step 2, backward of head, in AddmmBackward0`.
std::string describe(const Place& place, const std::string& operation);

Table peaks_table(const Profile& profile);

std::string describe_workspaces(const std::string& source);

/// A sentence that names the smallest. Empty where the profile does not tell.
std::string describe_cards_with_room(const Profile& profile);

/// Empty unless several were run.
Table ranks_table(const Profile& profile);

/// Empty for a prediction.
Table steps_table(const Profile& profile);

Table changes_table(std::span<const SetupChange> changes, const std::string& before, const std::string& after);

/// The job, how its figures were got, and what they assume.
Table method_table(const Profile& profile);
std::string method_title(const Profile& profile);

/// ` for 20 steps`, for a script that `--steps` has stopped. Otherwise nothing.
std::string for_steps(const Profile& profile);

}  // namespace memcast
