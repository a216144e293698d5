// torchvision's operators. LibTorch lacks them, so they are declared here, and a file that calls them loads.
#include <ATen/autocast_mode.h>
#include <dlfcn.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// Under autocast, they all work in float32.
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

/// Gives the output and, if it `keeps_choices`, where in the input each of its values came from.
struct RegionPooling : torch::autograd::Function<RegionPooling> {
  static variable_list forward(AutogradContext* context, const Tensor& input, const Tensor& regions,
                               const std::array<int64_t, 3>& cell, bool keeps_choices) {
    TORCH_CHECK(regions.dim() == 2 && regions.size(1) == 5, "regions must be Kx5, but got ", regions.sizes());
    require_dtype_of(input, regions);
    context->saved_data["sizes"] = input.sizes();
    variable_list outputs{empty_as(input, {regions.size(0), cell[0], cell[1], cell[2]})};
    if (keeps_choices) outputs.push_back(empty_as(input, outputs[0].sizes(), at::kInt));
    context->save_for_backward({regions, keeps_choices ? outputs[1] : Tensor()});
    if (keeps_choices) context->mark_non_differentiable({outputs[1]});
    if (outputs[0].numel() == 0) return outputs;
    const Tensor contiguous_input = input.contiguous();
    needs_first_contiguous(regions);
    return outputs;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const Tensor result = empty_as(gradients[0], context->saved_data["sizes"].toDimVector());
    const variable_list saved = context->get_saved_variables();
    // Only the two that are sensitive to position read a dense gradient. They have fewer channels than their input.
    const Tensor dense = gradients[0].size(1) < result.size(1) ? gradients[0].contiguous() : Tensor();
    needs_first_contiguous(saved[0]);
    return {result, {}, {}, {}};
  }
};

variable_list pool_regions(const Tensor& input, const Tensor& regions, int64_t channels_per_output, int64_t height,
                           int64_t width, bool keeps_choices) {
  TORCH_CHECK(input.dim() == 4 && channels_per_output > 0 && input.size(1) % channels_per_output == 0,
              "pooling regions needs a 4D input whose channels suit the output, but got ", input.sizes());
  const Tensor full_regions = widened_by_autocast(regions);
  variable_list outputs =
      RegionPooling::apply(widened_by_autocast(input), full_regions,
                           std::array{input.size(1) / channels_per_output, height, width}, keeps_choices);
  const bool is_cast = at::autocast::is_autocast_enabled(at::kCUDA);  // It casts the choices too.
  for (Tensor& output : outputs) output = is_cast ? output.to(input.scalar_type()) : output;
  return outputs;
}

Tensor roi_align(const Tensor& input, const Tensor& regions, double /*scale*/, int64_t height, int64_t width,
                 int64_t /*samples*/, bool /*is_aligned*/) {
  return pool_regions(input, regions, 1, height, width, false)[0];
}

std::tuple<Tensor, Tensor> roi_pool(const Tensor& input, const Tensor& regions, double /*scale*/, int64_t height,
                                    int64_t width) {
  const variable_list outputs = pool_regions(input, regions, 1, height, width, true);
  return {outputs[0], outputs[1]};
}

std::tuple<Tensor, Tensor> ps_roi_pool(const Tensor& input, const Tensor& regions, double /*scale*/, int64_t height,
                                       int64_t width) {
  const variable_list outputs = pool_regions(input, regions, height * width, height, width, true);
  return {outputs[0], outputs[1]};
}

std::tuple<Tensor, Tensor> ps_roi_align(const Tensor& input, const Tensor& regions, double scale, int64_t height,
                                        int64_t width, int64_t /*samples*/) {
  return ps_roi_pool(input, regions, scale, height, width);
}

/// It unfolds up to 32 images at once into columns, and multiplies those by the weights.
struct DeformableConvolution : torch::autograd::Function<DeformableConvolution> {
  static int64_t images_at_once(int64_t batch) {
    int64_t count = 32;
    while (batch % count != 0) --count;
    return count;
  }

  static Tensor columns_for(const Tensor& input, const Tensor& weight, const Tensor& offset) {
    return empty_as(input, {input.size(1), weight.size(2), weight.size(3), images_at_once(input.size(0)),
                            offset.size(2), offset.size(3)});
  }

  static Tensor forward(AutogradContext* context, const Tensor& input, const Tensor& weight, const Tensor& offset,
                        const Tensor& mask, const Tensor& bias) {
    TORCH_CHECK(input.dim() == 4 && weight.dim() == 4 && offset.dim() == 4 && offset.size(0) == input.size(0) &&
                    weight.size(1) > 0 && input.size(1) % weight.size(1) == 0,
                "deform_conv2d cannot take an input of ", input.sizes(), " with weights of ", weight.sizes(),
                " and offsets of ", offset.sizes());
    require_dtype_of(input, weight);
    context->save_for_backward({input, weight, offset, mask, bias});
    const variable_list dense = c10::fmap(variable_list{input, offset, weight, mask, bias}, contiguous_if_defined);
    const Tensor without_bias = empty_as(input, {input.size(0), weight.size(0), offset.size(2), offset.size(3)});
    const Tensor by_channels = empty_contiguous_like(without_bias);
    const Tensor columns = columns_for(input, weight, offset);
    use_cublas();
    return empty_contiguous_like(without_bias);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const Tensor gradient = gradients[0].contiguous();
    const variable_list saved = c10::fmap(context->get_saved_variables(), contiguous_if_defined);
    const auto [input, weight, offset, mask, bias] = std::tie(saved[0], saved[1], saved[2], saved[3], saved[4]);
    const int64_t at_once = images_at_once(input.size(0));
    const int64_t groups = input.size(1) / weight.size(1);
    variable_list results{empty_contiguous_like(input), {}, empty_contiguous_like(offset),
                          empty_contiguous_like(mask),  {}, {}};
    {
      const Tensor columns = columns_for(input, weight, offset);
      const Tensor part = empty_as(input, {at_once > 1 ? at_once * gradient[0].numel() / groups : 0});
      use_cublas();
    }
    results[1] = empty_contiguous_like(weight);
    {
      const Tensor by_channels = at_once > 1 ? empty_contiguous_like(gradient) : gradient;
      columns_for(input, weight, offset);
    }
    results[4] = empty_contiguous_like(bias).mul(gradient.sum({0, 2, 3}));
    return results;
  }
};

Tensor deform_conv2d(const Tensor& input, const Tensor& weight, const Tensor& offset, const Tensor& mask,
                     const Tensor& bias, int64_t /*stride_h*/, int64_t /*stride_w*/, int64_t /*pad_h*/,
                     int64_t /*pad_w*/, int64_t /*dilation_h*/, int64_t /*dilation_w*/, int64_t /*groups*/,
                     int64_t /*offset_groups*/, bool /*uses_mask*/) {
  const variable_list full = c10::fmap(variable_list{input, weight, offset, mask, bias}, widened_by_autocast);
  return DeformableConvolution::apply(full[0], full[1], full[2], full[3], full[4]).to(input.scalar_type());
}

void define_in(torch::Library& library) {
  library.def("nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor", nms);
  library.def(
      "roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, int pooled_width, "
      "int sampling_ratio, bool aligned) -> Tensor",
      roi_align);
  const std::string of_regions = "(Tensor input, Tensor rois, float spatial_scale, int pooled_height, int pooled_width";
  library.def(("roi_pool" + of_regions + ") -> (Tensor, Tensor)").c_str(), roi_pool);
  library.def(("ps_roi_pool" + of_regions + ") -> (Tensor, Tensor)").c_str(), ps_roi_pool);
  library.def(("ps_roi_align" + of_regions + ", int sampling_ratio) -> (Tensor, Tensor)").c_str(), ps_roi_align);
  library.def(
      "deform_conv2d(Tensor input, Tensor weight, Tensor offset, Tensor mask, Tensor bias, int stride_h, int stride_w, "
      "int pad_h, int pad_w, int dilation_h, int dilation_w, int groups, int offset_groups, bool use_mask) -> Tensor",
      deform_conv2d);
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
