#pragma once

#include "cli/common/options.h"
#include "search/job.h"

namespace memcast::cli {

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
