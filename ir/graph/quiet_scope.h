#pragma once

#include <c10/util/Exception.h>
#include <torch/csrc/jit/runtime/print_handler.h>

#include <string>

namespace memcast {

/// Drops what a model prints and what LibTorch warns of, which would otherwise mix with the report.
class QuietScope {
 public:
  QuietScope() {
    torch::jit::setPrintHandler([](const std::string& /*line*/) {});
  }
  ~QuietScope() { torch::jit::setPrintHandler(printer_); }
  QuietScope(const QuietScope&) = delete;
  QuietScope& operator=(const QuietScope&) = delete;

 private:
  struct Deaf final : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  };

  torch::jit::PrintHandler printer_ = torch::jit::getPrintHandler();
  Deaf deaf_;
  c10::WarningUtils::WarningHandlerGuard warnings_{&deaf_};
};

}  // namespace memcast
