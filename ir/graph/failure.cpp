#include "ir/graph/failure.h"

#include <c10/util/Exception.h>
#include <torch/csrc/jit/runtime/jit_exception.h>

#include <string_view>

#include "ir/graph/source_line.h"
#include "support/errors.h"
#include "support/text.h"

namespace memcast {
namespace {

std::string_view text_of(const std::exception& error) {
  const auto* with_backtrace = dynamic_cast<const c10::Error*>(&error);
  return with_backtrace != nullptr ? with_backtrace->what_without_backtrace() : error.what();
}

/// What follows the last `marker`, or all of `text`.
std::string_view after_last(std::string_view text, std::string_view marker) {
  const std::size_t found = text.rfind(marker);
  return found == std::string_view::npos ? text : text.substr(found + marker.size());
}

}  // namespace

Failure read_failure(const std::exception& error) {
  const std::string_view text = text_of(error);
  std::string_view message = without_json_code(trim(after_last(text, "RuntimeError: ")));
  // The model's own `raise`, under any class.
  const auto* raise = dynamic_cast<const torch::jit::JITException*>(&error);
  const std::string raised = raise != nullptr ? raise->getOriginalMsg().value_or("") : "";
  if (!trim(raised).empty()) message = trim(raised);
  // What follows the first line, or these words, is meant for PyTorch's own developers.
  for (const std::string_view ending : {"\n", "(Could this error message be improved?", " This could be because"}) {
    message = trim(message.substr(0, message.find(ending)));
  }
  return {std::string(message), most_telling(read_traceback(after_last(text, "original code")))};
}

std::optional<std::string> unknown_operator(const std::exception& error) {
  const std::string_view text = text_of(error);
  const std::string_view rest = after_last(text, "Unknown builtin op: ");
  if (rest.size() == text.size()) return std::nullopt;
  return std::string(rest.substr(0, rest.find_first_of(".\n")));
}

}  // namespace memcast
