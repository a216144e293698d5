// A model's inputs as the user wrote them. docs/reference/inputs.md has the forms.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "support/errors.h"

namespace memcast {

/// Values for the names in shapes, such as B in `Bx1024`.
using Dimensions = std::map<std::string, std::int64_t, std::less<>>;

struct InputRequest {
  std::vector<std::string> shapes;  ///< `8x128:int64` for the next tensor, or `ids=8x128` for one by name.
  std::vector<std::string> values;  ///< `name=value`, for any argument.
  std::string file;                 ///< JSON, for any nesting.
  Dimensions dimensions;

  bool operator==(const InputRequest&) const = default;
};

/// A shape has a name in it that has no value.
class UnknownDimension : public BadInput {
 public:
  UnknownDimension(const BadInput& error, const std::string& name) : BadInput(error), name_(name) {}
  [[nodiscard]] std::string name() const { return name_.what(); }

 private:
  std::runtime_error name_;
};

}  // namespace memcast
