#include "estimator/file/rules/rules.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <array>

#include "estimator/file/rules/dispatch.h"
#include "ir/graph/quiet_scope.h"

namespace memcast {
namespace {

constexpr std::array kFamilies{
    rules::add_attention,       rules::add_batch_norm,      rules::add_convolution,
    rules::add_cudnn_attention, rules::add_dropout,         rules::add_efficient_attention,
    rules::add_embedding,       rules::add_flash_attention, rules::add_foreach,
    rules::add_fourier,         rules::add_fused_layers,    rules::add_group_norm,
    rules::add_indexing,        rules::add_layer_norm,      rules::add_linear_algebra,
    rules::add_losses,          rules::add_matrix_products, rules::add_memory,
    rules::add_pointwise,       rules::add_pooling,         rules::add_random,
    rules::add_reading_values,  rules::add_rearranging,     rules::add_recurrent,
    rules::add_reductions,      rules::add_softmax,         rules::add_sorting,
    rules::add_sparse,          rules::add_upsampling,
};

RuleBook install_rules() {
  const QuietScope quiet;  // LibTorch warns of each kernel that is replaced.
  RuleBook book;
  for (const auto add : kFamilies) add(book);
  route_cuda_to_phantom(book);
  return book;
}

}  // namespace

const RuleBook& cuda_rules() {
  static const RuleBook kBook = install_rules();
  return kBook;
}

bool lacks_rule(const c10::OperatorHandle& operation) {
  return !cuda_rules().entries().contains(short_name(operation.operator_name())) && !is_composite(operation);
}

}  // namespace memcast
