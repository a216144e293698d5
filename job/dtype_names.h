#pragma once

#include <array>
#include <string_view>

namespace memcast {

inline constexpr auto kDtypeNames =
    std::to_array<std::string_view>({"float32", "float16", "bfloat16", "float64", "int64", "int32", "int16", "int8",
                                     "uint8", "uint16", "uint32", "uint64", "bool", "complex64", "complex128"});

/// One of those, for any of the usual names: `float16`, `torch.half` or `fp16`. Throws BadInput.
std::string_view usual_dtype_name(std::string_view name);

}  // namespace memcast
