// Each function adds a command, with its options and its action.
#pragma once

#include "cli/common/options.h"
#include "estimator/job.h"

namespace memcast::cli {

void add_estimate(CLI::App& app, const Console& console);
void add_fit(CLI::App& app, const Console& console);
void add_advise(CLI::App& app, const Console& console);
void add_gate(CLI::App& app, const Console& console);
void add_strip(CLI::App& app, const Console& console);
void add_measure(CLI::App& app, const Console& console);
void add_validate(CLI::App& app, const Console& console);
void add_compare(CLI::App& app, const Console& console);
void add_report(CLI::App& app, const Console& console);
void add_inspect(CLI::App& app, const Console& console);
void add_gpus(CLI::App& app, const Console& console);

/// The workload and the card, as every command that estimates takes them.
void add_job_options(CLI::App& command, Job& job);

/// PyTorch takes the first that is set, even if that is empty.
inline constexpr std::array kAllocatorVariables{"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"};

/// Unless the command was given --allocator, the job takes the environment's settings, as PyTorch would. Throws
/// BadInput.
void take_allocator_from_environment(const CLI::App& command, Job& job);

/// A card also holds other processes, and another driver's context can be larger.
inline constexpr double kPlanningHeadroom = 0.05;

CLI::Option* add_headroom(CLI::App& command, Job& job);

}  // namespace memcast::cli
