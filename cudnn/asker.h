// Asks a real cuDNN which engines it has for a graph on a card, with no GPU.
//
// cuDNN runs in a process of its own, for three reasons. Some releases crash on some cards. Its answers for one card
// change once it has been asked about another. And it needs stand-ins for NVIDIA's libraries under their own names.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "cudnn/descriptor.h"
#include "cudnn/engines.h"
#include "hardware/card_table.h"
#include "support/process/lines.h"

namespace memcast::cudnn {

class Asker {
 public:
  /// `library` is libcudnn.so.9, or empty where there is none. Then `how_to_install` ends each doubt.
  Asker(std::filesystem::path library, const CardRow& card, std::string how_to_install = "");

  /// The question is a graph, or the configuration of one engine for a graph.
  /// The answer always has an engine, if only one with a margin, and lasts as long as the asker. The first question
  /// starts the process.
  const Answer& ask(const Descriptor& graph, int list = kUsualList);

 private:
  Answer answer_from_cudnn(const std::string& question, int& crashes);
  bool start(const std::filesystem::path& program);

  std::filesystem::path library_;
  std::string card_name_;
  int capability_;
  std::string card_description_;
  std::string how_to_install_;
  Connection connection_;
  int crashes_on_convolutions_ = 0;
  int other_crashes_ = 0;
  std::map<std::string, Answer> answers_;
};

}  // namespace memcast::cudnn
