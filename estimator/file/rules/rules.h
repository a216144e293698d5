#pragma once

#include "estimator/file/phantom/rule_book.h"

namespace c10 {
class OperatorHandle;
}

namespace memcast {

/// The rules for PyTorch's CUDA kernels. The first call puts the phantom device behind "cuda".
const RuleBook& cuda_rules();

/// A composite operator runs LibTorch's own code, so only a run shows what it reaches.
bool lacks_rule(const c10::OperatorHandle& operation);

namespace rules {

void add_attention(RuleBook& book);
void add_batch_norm(RuleBook& book);
void add_convolution(RuleBook& book);
void add_cudnn_attention(RuleBook& book);
void add_dropout(RuleBook& book);
void add_efficient_attention(RuleBook& book);
void add_embedding(RuleBook& book);
void add_flash_attention(RuleBook& book);
void add_foreach(RuleBook& book);
void add_fourier(RuleBook& book);
void add_fused_layers(RuleBook& book);
void add_group_norm(RuleBook& book);
void add_indexing(RuleBook& book);
void add_layer_norm(RuleBook& book);
void add_linear_algebra(RuleBook& book);
void add_losses(RuleBook& book);
void add_matrix_products(RuleBook& book);
void add_memory(RuleBook& book);
void add_pointwise(RuleBook& book);
void add_pooling(RuleBook& book);
void add_random(RuleBook& book);
void add_reading_values(RuleBook& book);
void add_rearranging(RuleBook& book);
void add_recurrent(RuleBook& book);
void add_reductions(RuleBook& book);
void add_softmax(RuleBook& book);
void add_sorting(RuleBook& book);
void add_sparse(RuleBook& book);
void add_upsampling(RuleBook& book);

}  // namespace rules
}  // namespace memcast
