// Each function adds a command, with its options and its action. `given` has what of the job is not among the options.
#pragma once

#include "cli/common/options.h"
#include "cli/options/subject.h"

namespace memcast::cli {

void add_estimate(CLI::App& app, const Console& console, const Subject& given);
void add_fit(CLI::App& app, const Console& console, const Subject& given);
void add_advise(CLI::App& app, const Console& console, const Subject& given);
void add_plan(CLI::App& app, const Console& console, const Subject& given);
void add_gate(CLI::App& app, const Console& console, const Subject& given);
void add_strip(CLI::App& app, const Console& console);
void add_measure(CLI::App& app, const Console& console, const Subject& given);
void add_validate(CLI::App& app, const Console& console, const Subject& given);
void add_compare(CLI::App& app, const Console& console);
void add_report(CLI::App& app, const Console& console);
void add_inspect(CLI::App& app, const Console& console);
void add_gpus(CLI::App& app, const Console& console);

}  // namespace memcast::cli
