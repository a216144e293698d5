#include "estimator/file/values/value_observer.h"

#include <ATen/ops/empty_like.h>

#include "estimator/file/phantom/device.h"
#include "estimator/file/values/known_values.h"
#include "estimator/file/values/unknown_values.h"
#include "ir/archive/weightless_load.h"

namespace memcast {

ValueObserver::ValueObserver(const PhantomDevice& device, UnknownValues& unknown, Scenario& scenario,
                             const BoundInputs& inputs, const Timeline& timeline, bool is_stripped)
    : device_(device), unknown_(unknown), scenario_(scenario), timeline_(timeline), is_stripped_(is_stripped) {
  unknown.follow(scenario, timeline);
  for (const TensorArgument& input : inputs.tensors) {
    if (input.fill) filled_inputs_.insert(input.name);
  }
}

void ValueObserver::on_mark(const Mark& mark) {
  if (mark.edge == Edge::kEnd) unknown_.end_phase();
  if (mark.stretch.phase == Phase::kLoad) storages_at_load_ = device_.allocations().size();
}

void ValueObserver::on_role(const at::Tensor& tensor, const Role& role) {
  if (is_data(tensor, role)) unknown_.known().forget(tensor);
  if (timeline_.now.phase == Phase::kBackward && !scenario_.sides.empty()) share_gradients(tensor, role);
}

bool ValueObserver::is_data(const at::Tensor& tensor, const Role& role) const {
  if (role.category == Category::kConstants) {
    return is_stripped_ && may_be_weight(tensor.scalar_type(), tensor.dim(), tensor.nbytes());
  }
  if (role.category == Category::kInputs) return !filled_inputs_.contains(role.name);
  if (role.category != Category::kBuffers || !may_hold_sizes(tensor.scalar_type(), tensor.dim())) return true;
  // Integer buffers hold positions and sizes. One that changes, as a counter does, takes other values in later steps.
  return timeline_.now.phase != Phase::kLoad &&
         (tensor._version() > 0 || device_.storage_of(tensor).value_or(0) >= storages_at_load_);
}

// Steps that go different ways leave optimizer state for the parameters of each.
void ValueObserver::share_gradients(const at::Tensor& tensor, const Role& role) {
  if (role.category == Category::kGradients) {
    scenario_.trained.emplace(role.module, role.name.substr(0, role.name.rfind(".grad")));
  } else if (role.category == Category::kParameters && !tensor.grad().defined() &&
             scenario_.trained_elsewhere.contains({role.module, role.name})) {
    tensor.mutable_grad() = at::empty_like(tensor);
  }
}

}  // namespace memcast
