#include "estimator/rules/rules.h"

#include <array>

namespace memcast {
namespace {

// The kernels that run in the recorded operator cases. A test keeps the list true.
constexpr auto kChecked = std::to_array<std::string_view>({
#include "estimator/rules/checked.inc"
});

RuleBook install_rules() {
  RuleBook book;
  for (const auto add : {rules::add_attention, rules::add_batch_norm, rules::add_convolution, rules::add_dropout,
                         rules::add_efficient_attention, rules::add_embedding, rules::add_flash_attention,
                         rules::add_group_norm, rules::add_indexing, rules::add_layer_norm, rules::add_losses,
                         rules::add_matrix_products, rules::add_memory, rules::add_pointwise, rules::add_pooling,
                         rules::add_rearranging, rules::add_reductions, rules::add_softmax, rules::add_upsampling}) {
    add(book);
  }
  book.mark_checked(kChecked);
  route_cuda_to_phantom(book);
  return book;
}

}  // namespace

const RuleBook& cuda_rules() {
  static const RuleBook kBook = install_rules();
  return kBook;
}

}  // namespace memcast
