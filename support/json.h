// Writes and reads structs as JSON, from one description of their fields:
//
//   void fields(auto& io, Is<Place> auto& place) {
//     io.required("step", place.step);
//     io.optional("call", place.call);           // Keeps its default where a file lacks it.
//     io.derived("is_first", place.step == 1);   // Written, and never read.
//   }
//
// An enum needs a `names_of(Enum)` that lists its names in order.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <concepts>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace memcast {

using Json = nlohmann::ordered_json;

/// `origin` names the text in errors. Comments are allowed, and a key that comes twice is not. Throws BadInput.
Json parse_json(std::string_view text, std::string_view origin);
Json read_json_file(const std::filesystem::path& path);

/// Throws BadInput unless the document is an object with a `schema_version` from 1 to `newest`.
void require_schema(const Json& document, int newest, std::string_view origin, std::string_view what_it_should_be);

/// Indents `depth` levels, and keeps each value below them on one line, which suits grep and diff.
std::string format_json(const Json& document, int depth);

std::string on_one_line(const Json& value);

/// A value as it would be typed in an option: text without its quotes, and 2.0 as 2.
std::string plain_text(const Json& value);

template <class Value, class Type>
concept Is = std::same_as<std::remove_const_t<Value>, Type>;

template <class Value>
concept Optional = std::same_as<Value, std::optional<typename Value::value_type>>;

template <class Value>
concept List = std::same_as<Value, std::vector<typename Value::value_type>>;

class JsonWriter {
 public:
  template <class Value>
  static Json write(const Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      return names_of(value)[static_cast<std::size_t>(value)];
    } else if constexpr (Optional<Value>) {
      return value ? write(*value) : Json();
    } else if constexpr (List<Value>) {
      Json list = Json::array();
      for (const auto& item : value) list.push_back(write(item));
      return list;
    } else if constexpr (std::is_arithmetic_v<Value> || std::convertible_to<Value, std::string_view>) {
      return value;
    } else {
      JsonWriter writer;
      fields(writer, value);
      return std::move(writer.object_);
    }
  }

  void required(std::string_view key, const auto& value) { object_[key] = write(value); }
  void optional(std::string_view key, const auto& value) { required(key, value); }
  void derived(std::string_view key, const auto& value) { required(key, value); }

  /// Left out of the file while it has its default.
  template <class Value>
  void sparse(std::string_view key, const Value& value) {
    if (value != Value()) required(key, value);
  }

  /// Fields of the same struct, in an object of their own.
  void group(std::string_view key, const auto& describe) {
    JsonWriter inner;
    describe(inner);
    object_[key] = std::move(inner.object_);
  }

 private:
  Json object_ = Json::object();
};

/// Throws BadInput, with the path of the field that is wrong.
class JsonReader {
 public:
  JsonReader(const Json& value, std::string_view origin) : value_(value), name_(origin) {}

  template <class Value>
  void read(Value& value) const {
    if constexpr (std::is_enum_v<Value>) {
      const auto names = names_of(value);
      const auto name = std::ranges::find(names, text());
      if (name == names.end()) refuse(fmt::format("should be one of {}", fmt::join(names, ", ")));
      value = static_cast<Value>(name - names.begin());
    } else if constexpr (Optional<Value>) {
      if (!value_.is_null()) read(value.emplace());
    } else if constexpr (List<Value>) {
      if (!value_.is_array()) refuse("should be a list");
      value.resize(value_.size());
      for (std::size_t index = 0; index < value.size(); ++index) {
        JsonReader(value_[index], *this, std::to_string(index)).read(value[index]);
      }
    } else if constexpr (Is<Value, bool>) {
      if (!value_.is_boolean()) refuse("should be true or false");
      value = value_.get<bool>();
    } else if constexpr (std::integral<Value>) {
      constexpr auto kMost = std::min<std::uint64_t>(std::numeric_limits<Value>::max(), 2 * kMostBytes);
      value = static_cast<Value>(count(static_cast<std::int64_t>(kMost)));
    } else if constexpr (std::floating_point<Value>) {
      if (!value_.is_number()) refuse("should be a number");
      value = value_.get<Value>();
    } else if constexpr (Is<Value, std::string>) {
      value = text();
    } else {
      if (!value_.is_object()) refuse("should be an object");
      fields(*this, value);
    }
  }

  void required(std::string_view key, auto& value) const {
    if (!value_.contains(key)) refuse(fmt::format("has no \"{}\"", key));
    optional(key, value);
  }

  void optional(std::string_view key, auto& value) const {
    if (value_.contains(key)) JsonReader(value_.at(key), *this, key).read(value);
  }

  void sparse(std::string_view key, auto& value) const { optional(key, value); }
  void derived(std::string_view /*key*/, const auto& /*value*/) const {}

  void group(std::string_view key, const auto& describe) const {
    if (!value_.contains(key) || value_.at(key).is_null()) return;
    const JsonReader inner(value_.at(key), *this, key);
    if (!inner.value_.is_object()) inner.refuse("should be an object");
    describe(inner);
  }

 private:
  JsonReader(const Json& value, const JsonReader& parent, std::string_view key)
      : value_(value), parent_(&parent), name_(key) {}

  [[noreturn]] void refuse(std::string_view fault) const;
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] std::int64_t count(std::int64_t most) const;

  const Json& value_;
  const JsonReader* parent_ = nullptr;
  std::string name_;
};

}  // namespace memcast
