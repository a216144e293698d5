// Logs the outermost operators that use the GPU, and the nodes that backward comes to, on every thread.
#pragma once

namespace memcast {

void watch_operators();

/// With the journal locked. An operator that reads nothing on the GPU is logged only once it allocates there.
void note_allocation_by_operator();

/// By +1 and -1. Backward's thread has a line of the user's only within a module that it calls again.
void count_module_calls(int change);

/// In the call of a module, or in a node of a backward pass.
bool is_within_model();

/// Whether this thread's operator is the copy that `tolist` makes. Only the operator before it shows that.
bool is_copying_for_list();

/// Whether this thread is in an operator of PyTorch's, and not in an extension's or in none.
bool is_in_own_operator();

}  // namespace memcast
