#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

namespace memcast {

/// Puts a `Wrapper(operator, kernel)` in the place of the operator's kernel, for good. It is then below autograd,
/// autocast and Python's modes, and also hears of the operators that kernels call.
template <class Wrapper>
void wrap_kernel(const c10::OperatorHandle& operation, c10::DispatchKey key) {
  struct Silence : c10::WarningHandler {
    void process(const c10::Warning& /*overriding*/) override {}
  } silence;
  const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  const std::string& name = operation.schema().name();
  auto* library = new torch::Library(torch::Library::IMPL, name.substr(0, name.find(':')), key, "memcast", 0);
  library->impl(c10::toString(operation.operator_name()).c_str(),
                torch::CppFunction::makeFromBoxedFunctor(
                    std::make_unique<Wrapper>(operation, operation.getComputedKernelForDispatchKey(key))));
}

}  // namespace memcast
