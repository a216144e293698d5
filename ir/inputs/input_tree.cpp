#include "ir/inputs/input_tree.h"

#include <set>

#include "support/text.h"

namespace memcast {
namespace {

constexpr int kInputsVersion = 1;
constexpr std::size_t kLongestPath = 32;

Json read_inputs_file(const std::string& file, const std::vector<std::string>& argument_names) {
  Json inputs = read_json_file(file);
  if (inputs.is_object() && inputs.contains("schema_version")) {
    require_schema(inputs, kInputsVersion, file, "an inputs file");
    inputs = inputs.size() == 2 ? inputs.value("inputs", Json()) : Json();
  }
  if (inputs.is_object()) return inputs;
  if (!inputs.is_array() || inputs.size() > argument_names.size()) {
    throw BadInput(fmt::format("{} does not hold inputs for {}", file, count_of(argument_names.size(), "argument")),
                   R"(Write it as {"schema_version": 1, "inputs": {"ids": "8x128:int64"}}.)");
  }
  Json named = Json::object();
  for (std::size_t index = 0; index < inputs.size(); ++index) named[argument_names[index]] = inputs[index];
  return named;
}

/// `batch.ids`, `pair[0]` and `batch["ids"]` are paths.
std::vector<std::string> split_path(std::string_view written) {
  std::vector<std::string> keys(1);
  char quote = '\0';
  for (const char letter : trim(written)) {
    if (quote == '\0' ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == '\0' ? letter : '\0';
    } else if (quote == '\0' && (letter == '.' || letter == '[')) {
      keys.emplace_back();
    } else if (quote != '\0' || letter != ']') {
      keys.back() += letter;
    }
  }
  if (keys.size() > kLongestPath) {
    throw BadInput(fmt::format("'{}' is nested too deep", written), "Check it for a slip of the keyboard.");
  }
  return keys;
}

Json& slot_at(Json& named, std::string_view path) {
  Json* slot = &named;
  for (const std::string& key : split_path(path)) {
    if (slot->is_array()) {  // From the file. Its items keep their numbers.
      Json numbered = Json::object();
      for (const auto& item : slot->items()) numbered[item.key()] = item.value();
      *slot = std::move(numbered);
    }
    if (!slot->is_object() && !slot->is_null()) {
      throw BadInput(fmt::format("{} is part of an input that is also given whole", path),
                     "Give it one way or the other.");
    }
    slot = &(*slot)[key];
  }
  return *slot;
}

}  // namespace

InputTree gather_inputs(const InputRequest& request, const std::vector<std::string>& argument_names) {
  InputTree tree;
  if (!request.file.empty()) tree.named = read_inputs_file(request.file, argument_names);

  std::set<std::vector<std::string>> given;
  const auto assign = [&](std::string_view assignment) {
    const std::string_view path = assignment.substr(0, assignment.find('='));
    Json& slot = slot_at(tree.named, path);
    const Json value = assignment.substr(path.size() + 1);
    if (given.insert(split_path(path)).second) {
      slot = value;
    } else {  // A name that comes again makes a list.
      if (!slot.is_array()) slot = Json::array({slot});
      slot.push_back(value);
    }
  };
  for (const std::string& shape : request.shapes) {
    if (shape.find('=') < shape.find(':')) {
      assign(shape);
    } else {
      tree.shapes.push_back(shape);
    }
  }
  for (const std::string& value : request.values) {
    if (value.find('=') == std::string::npos) {
      throw BadInput(fmt::format("'{}' does not name an argument", value), "Write it as --input use_cache=false.");
    }
    assign(value);
  }
  return tree;
}

std::string path_of_item(std::string_view container, std::string_view key) {
  const bool is_plain = !key.empty() && key.find_first_of(".[]'\"") == std::string_view::npos;
  return is_plain ? fmt::format("{}.{}", container, key) : fmt::format("{}[\"{}\"]", container, key);
}

}  // namespace memcast
