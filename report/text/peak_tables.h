// What is alive at the peak, and why, as tables with one row for each thing that repeats.
#pragma once

#include <span>

#include "report/profile/profile.h"
#include "report/text/table.h"

namespace memcast {

Table categories_table(const Profile& profile);

/// Empty where the profile knows no module, and the next where it knows no line.
Table modules_table(const Profile& profile);
Table lines_table(const Profile& profile);

/// The `most` largest kinds of tensor. Those of one shape, category and line are one kind.
Table tensors_table(std::span<const LiveTensor> tensors, std::size_t most);

Table heaviest_modules_table(const Profile& profile);

/// Each with its size and line, its text and its fix, in lines that fit a terminal.
std::string describe_findings(std::span<const Finding> findings, std::string_view indent = "  ");

/// The same with a row for each, and unbroken text.
Table findings_table(std::span<const Finding> findings);

}  // namespace memcast
