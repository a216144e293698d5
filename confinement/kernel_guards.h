// What a job's first process asks of the kernel before it starts the command. All that it starts inherit it.
#pragma once

#include <string>

#include "job/script_options.h"

namespace memcast {

/// Without leave to write, the calls that name files stop for the process's tracer, and Landlock, where the kernel has
/// it, refuses any write outside `scratch` that the tracer has missed. False if the kernel refuses, with errno set.
bool raise_guards(Permissions permissions, const std::string& scratch);

}  // namespace memcast
