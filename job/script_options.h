#pragma once

namespace memcast {

/// What a script may do to the world.
struct Permissions {
  bool writes = false;
  bool network = false;
};

/// How a job that is a command is run.
struct ScriptOptions {
  Permissions permissions;
  bool runs_all_steps = false;
  bool enforces_limit = false;  ///< The script gets the out-of-memory errors that the card would give.
};

}  // namespace memcast
