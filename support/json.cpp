#include "support/json.h"

#include <cmath>
#include <set>

#include "support/errors.h"
#include "support/files.h"
#include "support/text.h"

namespace memcast {
namespace {

// Copying and printing a document recurse, and no file of memcast's is nearly this deep.
constexpr std::size_t kDeepest = 64;

/// Reads a document ahead of the parser, for the faults that the parser lets pass.
class Checker final : public Json::json_sax_t {
 public:
  explicit Checker(std::string_view origin) : origin_(origin) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    if (keys_.back().insert(name).second) return true;
    throw BadInput(fmt::format("{} has the key \"{}\" twice", origin_, name), "Keep one of them.");
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    throw BadInput(fmt::format("{} is not valid JSON: {}", origin_, without_json_code(error.what())),
                   "Check that it is the right file, and that it is whole.");
  }

 private:
  bool open() {
    keys_.emplace_back();
    if (keys_.size() <= kDeepest) return true;
    throw BadInput(fmt::format("{} is nested more than {} deep", origin_, kDeepest),
                   "Check that it is the right file.");
  }

  bool close() {
    keys_.pop_back();
    return true;
  }

  std::string_view origin_;
  std::vector<std::set<std::string>> keys_;
};

void append_json(std::string& text, const Json& value, int depth, const std::string& indent) {
  if (depth == 0 || !value.is_structured() || value.empty()) {
    text += on_one_line(value);
    return;
  }
  const std::string inner = indent + "  ";
  char opening = value.is_array() ? '[' : '{';
  for (const auto& member : value.items()) {
    text += fmt::format("{}\n{}", std::exchange(opening, ','), inner);
    if (value.is_object()) text += on_one_line(member.key()) + ": ";
    append_json(text, member.value(), depth - 1, inner);
  }
  text += fmt::format("\n{}{}", indent, value.is_array() ? ']' : '}');
}

}  // namespace

Json parse_json(std::string_view text, std::string_view origin) {
  Checker checker(origin);
  Json::sax_parse(text, &checker, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

Json read_json_file(const std::filesystem::path& path) { return parse_json(read_text_file(path), path.string()); }

void require_schema(const Json& document, int newest, std::string_view origin, std::string_view what_it_should_be) {
  if (!document.is_object() || !document.contains("schema_version")) {
    throw BadInput(
        fmt::format("{} is not {}: it has no \"schema_version\"", origin, what_it_should_be),
        fmt::format("Check that it is the right file. One that you write starts {{\"schema_version\": {}, ...",
                    newest));
  }
  int version = 0;
  JsonReader(document, origin).required("schema_version", version);
  if (version < 1 || version > newest) {
    throw BadInput(fmt::format("{} has schema version {}, and this memcast reads up to {}", origin, version, newest),
                   "Use the memcast that wrote it, or a newer one.");
  }
}

std::string format_json(const Json& document, int depth) {
  std::string text;
  append_json(text, document, depth, "");
  return text + '\n';
}

std::string on_one_line(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string plain_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_array()) {
    std::vector<std::string> items;
    for (const Json& item : value) items.push_back(item.is_string() ? on_one_line(item) : plain_text(item));
    return fmt::format("[{}]", fmt::join(items, ","));
  }
  const bool is_whole = value.is_number_float() && value.get<double>() == std::floor(value.get<double>());
  return is_whole ? fmt::format("{:.0f}", value.get<double>()) : on_one_line(value);
}

void JsonReader::refuse(std::string_view fault) const {
  std::string path;
  const JsonReader* reader = this;
  for (; reader->parent_ != nullptr; reader = reader->parent_) {
    path.insert(0, reader->name_ + (path.empty() ? "" : "."));
  }
  throw BadInput(fmt::format("{}{} {}", reader->name_, path.empty() ? "" : ": " + path, fault),
                 "Correct the file, or have memcast write it again.");
}

const std::string& JsonReader::text() const {
  if (!value_.is_string()) refuse("should be text");
  return value_.get_ref<const std::string&>();
}

std::int64_t JsonReader::count(std::int64_t most) const {
  const double number = value_.is_number() ? value_.get<double>() : -1;
  if (number < 0 || number > static_cast<double>(most) || number != std::floor(number)) {
    refuse(fmt::format("should be a whole number from 0 to {}", most));
  }
  return value_.get<std::int64_t>();
}

}  // namespace memcast
