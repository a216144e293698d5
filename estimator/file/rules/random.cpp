// Random numbers. The generator's state is on the host.
#include <ATen/native/UnaryOps.h>

#include <cmath>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/cub.h"
#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

void bernoulli(const at::TensorBase& self, const at::TensorBase& probabilities, std::optional<at::Generator> /*rng*/) {
  const Tensor converted = Tensor(probabilities).to(self.scalar_type() == at::kDouble ? at::kDouble : at::kFloat);
}

void draw_with_replacement(Tensor& result, const Tensor& weights, int64_t /*draws*/,
                           std::optional<at::Generator> /*rng*/) {
  const bool is_wide = modelled_release().draws_from_wide_weights;
  const Tensor copy = modelled_release().draws_without_copy ? Tensor() : empty_contiguous_like(weights);
  const Tensor normalized =
      empty_as(weights, weights.sizes(), is_wide ? accumulator_of(weights) : weights.scalar_type());
  const Tensor cumulative = at::empty_like(normalized);
  if (result.size(0) == 1 || weights.dim() == 1) cub::scan(weights.numel(), cumulative.element_size());
}

// A range is sorted by random keys, with enough bits that nine times in ten no two are equal.
void permutation(int64_t count, Unused /*rng*/, const Tensor& result) {
  result.resize_({count});
  if (count == 0) return;
  empty_as(result, {}, result.scalar_type());
  const Tensor range = empty_as(result, {count});
  const Tensor shuffled = contiguous_output(result);
  const auto size = static_cast<double>(count);
  const double distinct_keys = size - (((6 * size * size) + 1) / (12 * std::log(0.9)));
  const int64_t bits = std::min<int64_t>(64, static_cast<int64_t>(std::ceil(std::log2(distinct_keys))));
  const Tensor keys = empty_as(result, {count}, bits <= 32 ? at::kInt : at::kLong);
  const Tensor sorted_keys = at::empty_like(keys);
  cub::radix_sort(count, keys.element_size(), result.element_size(), bits);
}

void random_slopes_in_place(const Tensor& input, const Tensor& noise, Unused /*lower*/, Unused /*upper*/,
                            bool training) {
  if (!training) return;
  const Tensor contiguous_input = input.contiguous();
  const Tensor contiguous_noise = noise.contiguous();
  const Tensor written = contiguous_output(input);
}

Tensor random_slopes(const Tensor& input, const Tensor& noise, Unused /*lower*/, Unused /*upper*/, bool training) {
  Tensor output = empty_contiguous_like(input);
  const Tensor contiguous_input = training ? input.contiguous() : input;
  const Tensor contiguous_noise = training ? noise.contiguous() : noise;
  return output;
}

}  // namespace

void add_random(RuleBook& book) {
  using namespace at::native;  // NOLINT(google-build-using-namespace)
  stubs_allocate_nothing(bernoulli_scalar_stub, cauchy_stub, exponential_stub, geometric_stub, log_normal_stub,
                         normal_stub, uniform_stub, random_stub, random_from_to_stub, random_full_64_bits_range_stub);
  bernoulli_tensor_stub.set_cuda_dispatch_ptr(rules::bernoulli);
  multinomial_with_replacement_stub.set_cuda_dispatch_ptr(draw_with_replacement);
  book.kernel({"randperm.generator_out"}, permutation);
  book.kernel({"rrelu_with_noise"}, random_slopes);
  book.kernel({"rrelu_with_noise_"}, random_slopes_in_place);
  book.kernel({"poisson", "binomial", "_standard_gamma", "_standard_gamma_grad"}, contiguous_like_first);
}

}  // namespace memcast::rules
