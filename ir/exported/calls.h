// Turns the nodes of an exported graph that call an operator into TorchScript's.
#pragma once

#include "ir/exported/signature.h"

namespace memcast::exported {

/// It becomes `reshape`: export drops a `contiguous()` that did nothing on its device, and may on the GPU.
inline constexpr std::string_view kExportedView = "torch.ops.aten.view.default";

/// An argument of a node, as a value of the type that is wanted. Without one, it keeps its own.
torch::jit::Value* insert_argument(torch::jit::Graph& graph, const Scope& scope, const Document& argument,
                                   const c10::TypePtr& wanted = nullptr);

/// For an operator of the dispatcher, or Python's arithmetic on sizes. Returns its results.
std::vector<torch::jit::Value*> insert_call(torch::jit::Graph& graph, const Scope& scope, const Document& node);

/// Gives the values the names that the archive has for them.
void name_values(torch::jit::Graph& graph, Scope& scope, const Document::array_t& names,
                 c10::ArrayRef<torch::jit::Value*> values);

}  // namespace memcast::exported
