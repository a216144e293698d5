// The one kernel behind the CUDA dispatch key. It runs each operator as the rule book says.
#pragma once

#include <string>

namespace c10 {
class OperatorHandle;
struct OperatorName;
}  // namespace c10

namespace memcast {

class RuleBook;

/// As the rule book names it.
std::string short_name(const c10::OperatorName& name);

/// Whether LibTorch can run the operator through other operators.
bool is_composite(const c10::OperatorHandle& operation);

/// Makes the dispatcher send every operator with a CUDA kernel to the current phantom device. Call it once.
void route_cuda_to_phantom(const RuleBook& rules);

}  // namespace memcast
