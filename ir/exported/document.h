// The JSON inside a torch.export archive, schema version 8. A field that is missing or of another type throws.
#pragma once

#include <c10/core/Layout.h>
#include <c10/core/MemoryFormat.h>
#include <c10/core/ScalarType.h>
#include <nlohmann/json.hpp>

#include <string>
#include <vector>

namespace memcast::exported {

using Document = nlohmann::json;

/// A union is an object with one member, as in `{"as_int": 3}`.
struct Tagged {
  const std::string& tag;
  const Document& value;
};

Tagged untag(const Document& choice);

/// Any other value would pass for a list of one.
const Document::array_t& list_at(const Document& object, const char* key);

// The archive numbers these differently from c10.
c10::ScalarType dtype_from(const Document& number);
c10::Layout layout_from(const Document& number);
c10::MemoryFormat memory_format_from(const Document& number);

/// Fixed sizes as they are, and dynamic ones as they were in the example.
std::int64_t example_size(const Document& size);
std::vector<std::int64_t> example_sizes(const Document::array_t& sizes);

/// For something valid that memcast cannot follow. Throws CannotTell.
[[noreturn]] void refuse_unsupported(const std::string& what);

}  // namespace memcast::exported
