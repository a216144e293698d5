// Gathers the inputs that were given by name into one JSON object, for binding. It needs no LibTorch.
#pragma once

#include <string>
#include <vector>

#include "job/input_request.h"
#include "support/json.h"

namespace memcast {

struct InputTree {
  Json named = Json::object();      ///< By argument. Text in it is read by the type of what it is bound to.
  std::vector<std::string> shapes;  ///< Those without a name, in order.
};

/// `argument_names` are for a file that lists its inputs in order. Options win over the file. Throws BadInput.
InputTree gather_inputs(const InputRequest& request, const std::vector<std::string>& argument_names);

/// `batch.ids`, or `batch["a.b"]` where the key needs quotes.
std::string path_of_item(std::string_view container, std::string_view key);

}  // namespace memcast
