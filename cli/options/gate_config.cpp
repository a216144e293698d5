#include "cli/options/gate_config.h"

#include <set>

#include "job/setup.h"
#include "support/errors.h"
#include "support/json.h"
#include "support/text.h"

namespace memcast::cli {
namespace {

constexpr int kSchemaVersion = 1;

class ConfigReader {
 public:
  ConfigReader(std::filesystem::path file, const std::vector<std::string>& flags) : file_(std::move(file)) {
    for (const std::string& flag : flags) {
      std::string key = flag.substr(2);
      std::ranges::replace(key, '-', '_');
      flags_[key] = flag;
    }
    flags_["input_shapes"] = "--input-shape";
  }

  [[nodiscard]] GateConfig read() const {
    const Json document = read_json_file(file_);
    require_schema(document, kSchemaVersion, file_.string(), "a gate's configuration");
    for (const auto& member : document.items()) {
      require_known(member.key(), {"schema_version", "baseline", "defaults", "jobs"});
    }
    const Json jobs = document.value("jobs", Json());
    if (!jobs.is_array() || jobs.empty()) refuse("has no list of \"jobs\"", kExample);

    GateConfig config{.baseline = path_from(document.value("baseline", Json()))};
    const Json defaults = document.value("defaults", Json());
    std::multiset<std::string> names;
    for (const Json& own : jobs) {
      GateConfig::Job& job = config.jobs.emplace_back();
      if (!defaults.is_null()) apply(job, defaults);
      apply(job, own);
      if (job.model.empty() && job.command.empty())
        refuse(fmt::format(R"(has no "model" or "command" in job {})", config.jobs.size()), kExample);
      if (job.name.empty()) job.name = usual_name(job.model, job.command);
      names.insert(job.name);
    }
    std::set<std::string> final_names;
    for (GateConfig::Job& job : config.jobs) {
      const auto shapes = job.options.find("--input-shape");
      if (names.count(job.name) > 1 && shapes != job.options.end()) {
        job.name += fmt::format(" {}", fmt::join(shapes->second, " "));
      }
      if (!final_names.insert(job.name).second) {
        refuse(fmt::format("has two jobs named {}", job.name), "Give each its own \"name\".");
      }
    }
    return config;
  }

 private:
  static constexpr const char* kExample =
      R"(Write it as {"schema_version": 1, "jobs": [{"model": "model.pt", "input_shape": ["8x128"], "max_peak": "8GiB"}]}.)";

  [[noreturn]] void refuse(std::string_view fault, const std::string& next_step) const {
    throw BadInput(fmt::format("{} {}", file_.string(), fault), next_step);
  }

  /// A misspelt budget would otherwise let everything pass.
  void require_known(const std::string& key, const std::vector<std::string>& known) const {
    if (std::ranges::find(known, key) != known.end()) return;
    refuse(fmt::format("has the unknown key \"{}\"", key),
           fmt::format("{}The keys there are {}.", suggest(key, known), fmt::join(known, ", ")));
  }

  [[nodiscard]] std::string path_from(const Json& value) const {
    if (value.is_null()) return "";
    if (!value.is_string() || value.get<std::string>().empty()) {
      refuse(fmt::format("has {} where a path should be", on_one_line(value)), "Write the path in quotes.");
    }
    std::string path = value.get<std::string>();
    std::ranges::replace(path, '\\', '/');  // As typed on Windows.
    return (file_.parent_path() / path).string();
  }

  [[nodiscard]] std::vector<std::string> words_from(const Json& value) const {
    const auto is_word = [](const Json& word) { return word.is_string() || word.is_number_integer(); };
    if (!value.is_null() && (!value.is_array() || value.empty() || !std::ranges::all_of(value, is_word))) {
      refuse(fmt::format("has {} where a command should be", on_one_line(value)),
             R"(Write it as a list of words in quotes: ["python", "train.py"].)");
    }
    std::vector<std::string> words;
    for (const Json& word : value) words.push_back(word.is_string() ? word.get<std::string>() : on_one_line(word));
    return words;
  }

  /// An object gives `name=value` for each member, and a list each of its items. A list with a number is one shape.
  [[nodiscard]] std::vector<std::string> texts_of(const std::string& key, const Json& value) const {
    if (value.is_null()) return {};
    if (key == "inputs") return {path_from(value)};
    if (!value.is_structured()) return {key == "runtime" ? migrated_runtime(plain_text(value)) : plain_text(value)};
    if (value.empty() && !key.starts_with("input")) {
      refuse(fmt::format("has an empty \"{}\"", key), "Give it a value, or write null.");
    }
    std::vector<std::string> texts;
    for (const auto& item : value.items()) {
      texts.push_back((value.is_object() ? item.key() + "=" : "") + plain_text(item.value()));
    }
    if (value.is_array() && std::ranges::any_of(value, &Json::is_number)) {
      return {fmt::format("[{}]", fmt::join(texts, ","))};
    }
    return texts;
  }

  void apply(GateConfig::Job& job, const Json& settings) const {
    if (!settings.is_object()) refuse("has a job, or defaults, that is not an object", kExample);
    std::vector<std::string> keys{"name", "model", "command"};
    for (const auto& [key, flag] : flags_) keys.push_back(key);
    std::set<std::string> given;
    for (const auto& [written, value] : settings.items()) {
      std::string key = written;
      std::ranges::replace(key, '-', '_');
      require_known(key, keys);
      if (key == "name") {
        job.name = value.is_null() ? "" : plain_text(value);
      } else if (key == "model") {
        job.model = value.is_string() && plain_text(value).starts_with("hf:") ? plain_text(value) : path_from(value);
      } else if (key == "command") {
        job.command = words_from(value);
      } else {
        if (!given.insert(flags_.at(key)).second) {
          refuse(fmt::format("has \"{}\" twice, in two spellings", key), "Keep one of them.");
        }
        overlay(job.options[flags_.at(key)], texts_of(key, value));
      }
    }
  }

  std::filesystem::path file_;
  std::map<std::string, std::string> flags_;  ///< By key.
};

}  // namespace

std::string usual_name(const std::string& model, const std::vector<std::string>& command) {
  if (command.empty()) return std::filesystem::path(model).filename();
  auto named = std::ranges::find_if(
      command, [](const std::string& word) { return word.ends_with(".py") || word.ends_with(".sh") || word == "-m"; });
  if (named != command.end() && *named == "-m") ++named;
  return std::filesystem::path(named != command.end() ? *named : command.front()).filename();
}

void overlay(std::vector<std::string>& texts, const std::vector<std::string>& newer) {
  const auto name_in = [](const std::string& text) {
    return text.substr(0, text.find('=') < text.find(':') ? text.find('=') : 0);
  };
  std::erase_if(texts, [&](const std::string& text) {
    return newer.empty() || std::ranges::count(newer, name_in(text), name_in) > 0;
  });
  texts.insert(texts.end(), newer.begin(), newer.end());
}

GateConfig read_gate_config(const std::filesystem::path& file, const std::vector<std::string>& flags) {
  return ConfigReader(file, flags).read();
}

}  // namespace memcast::cli
