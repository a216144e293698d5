// torchvision's `nms` and `roi_align`. LibTorch lacks them, so they are declared here, and a file that calls them
// loads.
#include <ATen/autocast_mode.h>
#include <dlfcn.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// Under autocast, both operators work in float32.
Tensor widened_by_autocast(const Tensor& tensor) {
  if (!tensor.is_cuda()) {
    PhantomDevice::current().refuse(
        CannotTell("memcast runs torchvision's operators only on the GPU", "Export the model without this call."));
  }
  const bool is_cast = at::autocast::is_autocast_enabled(at::kCUDA) && at::autocast::is_eligible(tensor, at::kCUDA);
  return is_cast ? tensor.to(at::kFloat) : tensor;
}

// The kernel sorts the boxes, and takes a bit for each pair of them.
Tensor nms(const Tensor& given_boxes, const Tensor& given_scores, double /*threshold*/) {
  constexpr int64_t kBitsPerWord = 64;
  const at::NoGradGuard no_grad;
  const Tensor scores = widened_by_autocast(given_scores);
  const Tensor boxes = widened_by_autocast(given_boxes);
  TORCH_CHECK(boxes.dim() == 2 && boxes.size(1) == 4 && scores.sizes() == boxes.sizes().slice(0, 1),
              "nms needs Nx4 boxes and N scores, but got ", boxes.sizes(), " and ", scores.sizes());
  const int64_t count = boxes.size(0);
  if (count == 0) return empty_as(boxes, {0}, at::kLong);
  const Tensor order = std::get<1>(scores.sort(true, 0, true));
  const Tensor sorted_boxes = empty_contiguous_like(boxes);
  const Tensor overlaps = empty_as(boxes, {count, ceil_div(count, kBitsPerWord)}, at::kLong);
  return order.masked_select(empty_as(boxes, {count}, at::kBool));
}

struct RoiAlign : torch::autograd::Function<RoiAlign> {
  static Tensor forward(AutogradContext* context, const Tensor& input, const Tensor& regions, int64_t height,
                        int64_t width) {
    TORCH_CHECK(input.dim() == 4 && regions.dim() == 2 && regions.size(1) == 5,
                "roi_align needs a 4D input and Kx5 regions, but got ", input.sizes(), " and ", regions.sizes());
    require_dtype_of(input, regions);
    context->saved_data["sizes"] = input.sizes();
    context->save_for_backward({regions});
    Tensor output = empty_as(input, {regions.size(0), input.size(1), height, width});
    if (output.numel() == 0) return output;
    const Tensor contiguous_input = input.contiguous();
    needs_first_contiguous(regions);
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const Tensor result = empty_as(gradients[0], context->saved_data["sizes"].toDimVector());
    needs_first_contiguous(context->get_saved_variables()[0]);
    return {result, {}, {}, {}};
  }
};

Tensor roi_align(const Tensor& input, const Tensor& regions, double /*scale*/, int64_t height, int64_t width,
                 int64_t /*samples*/, bool /*is_aligned*/) {
  const Tensor full_regions = widened_by_autocast(regions);
  return RoiAlign::apply(widened_by_autocast(input), full_regions, height, width).to(input.scalar_type());
}

void define_in(torch::Library& library) {
  library.def("nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor", nms);
  library.def(
      "roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, int pooled_width, "
      "int sampling_ratio, bool aligned) -> Tensor",
      roi_align);
}

}  // namespace
}  // namespace memcast::rules

TORCH_LIBRARY_FRAGMENT(torchvision, library) {
  // A program that links torchvision itself keeps its operators, which then have no rule. Python may yet import it.
  const bool is_python = dlsym(RTLD_DEFAULT, "Py_IsInitialized") != nullptr;
  if (!is_python && !c10::Dispatcher::singleton().findSchema({"torchvision::nms", ""}))
    memcast::rules::define_in(library);
}

// The Python package puts these in the place of torchvision's.
TORCH_LIBRARY(memcast_torchvision, library) { memcast::rules::define_in(library); }
