// Sparse gradients, as an embedding makes them and SGD uses them. Their rows are never merged, so no size depends on a
// value.
#include <ATen/SparseTensorImpl.h>
#include <ATen/ops/cat.h>

#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

at::SparseTensorImpl& parts_of(const Tensor& sparse) {
  return *static_cast<at::SparseTensorImpl*>(sparse.unsafeGetTensorImpl());
}

void set_parts(const Tensor& out, const Tensor& like, const Tensor& indices, const Tensor& values) {
  parts_of(out).raw_resize_(like.sparse_dim(), like.dense_dim(), like.sizes());
  parts_of(out).set_indices_and_values_unsafe(indices, values);
}

void add_to_dense(const Tensor& dense, const Tensor& sparse, const Tensor& out) {
  if (!out.is_same(dense)) out.resize_(dense.sizes());
  const Tensor values = parts_of(sparse).values().to(out.scalar_type()).contiguous();
}

// Two sparse tensors are added by putting the rows of one after those of the other.
void add(const Tensor& self, const Tensor& other, const at::Scalar& alpha, const Tensor& out) {
  TORCH_CHECK(other.is_sparse(), "add(sparse, dense) is not supported. Use add(dense, sparse) instead.");
  TORCH_CHECK(self.sizes() == other.sizes(), "add: the sizes ", self.sizes(), " and ", other.sizes(), " must be equal");
  if (!self.is_sparse()) {
    add_to_dense(self, other, out);
    return;
  }
  const Tensor old_indices = parts_of(self).indices();
  const Tensor& values = parts_of(other).values();
  const Tensor scaled = alpha.toDouble() == 1 ? values : values.mul(alpha);
  const Tensor indices = at::cat({old_indices, parts_of(other).indices()}, 1);
  set_parts(out, other, indices, at::cat({parts_of(self).values(), scaled}));
  if (out._nnz() > out.numel()) doubt("a sparse sum this long merges its rows, which takes a sort");
}

void multiply_sparse(const Tensor& left, const Tensor& right, const Tensor& out) {
  const Tensor& self = left.is_sparse() ? left : right;
  const Tensor& factor = left.is_sparse() ? right : left;
  if (!self.is_sparse() || factor.is_sparse() || factor.dim() > 0) {
    PhantomDevice::current().refuse(no_rule_for("mul of a sparse tensor, by anything but a number"));
  }
  const Tensor old_indices = parts_of(self).indices();
  const Tensor indices = old_indices.clone();
  set_parts(out, self, indices, parts_of(self).values().mul(factor));
}

}  // namespace

void add_sparse(RuleBook& book) {
  book.host_code({"sparse/_sparse_coo_tensor_with_dims", "sparse/_sparse_coo_tensor_with_dims_and_tensors",
                  "sparse/empty.memory_format", "sparse/empty_like", "sparse/_indices", "sparse/_values", "sparse/_nnz",
                  "sparse/sparse_dim", "sparse/dense_dim", "sparse/is_coalesced", "sparse/_coalesced_", "sparse/clone",
                  "sparse/zero_", "sparse/sparse_resize_and_clear_",

                  "sparse/copy_", "sparse/copy_sparse_to_sparse_", "sparse/add.Tensor", "sparse/add_.Tensor",
                  "sparse/mul_.Tensor"});
  book.kernel({"sparse/add.out"}, add);
  book.kernel({"sparse/mul.out"}, multiply_sparse);
}

}  // namespace memcast::rules
