#include "cudnn/asker.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <optional>
#include <string_view>

#include "cudnn/convolution.h"
#include "cudnn/locating.h"
#include "cudnn/margin.h"
#include "cudnn/messages.h"

namespace memcast::cudnn {
namespace {

constexpr int kMostCrashes = 2;  // After that, it is taken to crash on every graph of that kind.

std::string description_of(const CardRow& card) {
  return nlohmann::json{{"deviceName", card.key},
                        {"deviceVer", card.capability * 10},
                        {"multiProcessorCount", card.multiprocessors},
                        {"totalGlobalMem", card.total},
                        {"l2CacheSize", card.chip.l2_cache()},
                        {"smClockRateKHz", card.chip.clock_mhz * 1000},
                        {"memClockRateKHz", card.chip.memory_clock_mhz * 1000},
                        {"memoryBusWidth", card.chip.bus_bits},
                        {"warpSize", kWarp},
                        {"maxSharedMemoryPerBlock", kUsualSharedMemory},
                        {"maxSharedMemoryPerBlockOptin", card.shared_memory_per_block()},
                        {"reservedSharedMemoryPerBlock", card.reserved_shared_memory()},
                        {"maxRegistersPerSM", kRegisters},
                        {"regsPerBlock", kRegisters},
                        {"maxCtasPerSM", card.blocks_per_multiprocessor()},
                        {"maxThreadsPerBlock", kThreadsPerBlock},
                        {"maxThreadsPerSM", card.threads_per_multiprocessor()},
                        {"maxBlockSize", kLargestBlock},
                        {"maxGridSize", kLargestGrid},
                        {"supportCoopLaunch", 1},
                        {"pciDeviceId", 0},
                        {"isTccDriver", 0},
                        {"cudaDeviceId", 0},
                        {"driverVer", 13000}}
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// Nothing if the other side has ended.
std::optional<Reply> reply_to(const std::string& question, const Connection& connection) {
  send_line(connection, question);
  const std::optional<std::string> line = receive_line(connection);
  return line ? std::optional(nlohmann::json::parse(*line).get<Reply>()) : std::nullopt;
}

}  // namespace

Asker::Asker(std::filesystem::path library, const CardRow& card, std::string how_to_install)
    : library_(std::move(library)),
      card_name_(card.key),
      capability_(card.capability),
      card_description_(description_of(card)),
      how_to_install_(std::move(how_to_install)) {}

const Answer& Asker::ask(const Descriptor& graph, int list) {
  static const Answer kEmptyWorkspace{{Engine()}, kLeftOut};
  if (are_workspaces_left_out()) return kEmptyWorkspace;
  const std::string question = nlohmann::json(Question{graph, list}).dump();
  if (const auto known = answers_.find(question); known != answers_.end()) return known->second;
  Answer answer = answer_from_cudnn(question, convolution_in(graph) ? crashes_on_convolutions_ : other_crashes_);
  if (answer.engines.empty()) {
    answer = {engines_with_margin(graph, capability_), "margin",
              "a margin stands in for cuDNN's workspaces, since " + answer.doubt};
  }
  return answers_[question] = std::move(answer);
}

Answer Asker::answer_from_cudnn(const std::string& question, int& crashes) {
  if (library_.empty()) return {.doubt = "no cuDNN was found. " + how_to_install_};
  Answer crash{.doubt = "cuDNN crashes when it is asked about the " + card_name_ + ". A newer cuDNN may answer"};
  if (crashes >= kMostCrashes) return crash;
  if (!connection_ && !start(find_answering_program()))
    return {.doubt = "the program that asks cuDNN cannot be started. Put the `memcast` executable on the PATH"};
  const std::optional<Reply> reply = reply_to(question, connection_);
  if (!reply) {
    connection_.reset();
    ++crashes;
    return crash;
  }
  const std::string name = reply->version > 0 ? "cuDNN " + version_name(reply->version) : "cuDNN";
  if (!reply->engines.empty()) return {reply->engines, name};
  return {.doubt = name + ' ' + (reply->error.empty() ? "names no engine for the " + card_name_ : reply->error)};
}

bool Asker::start(const std::filesystem::path& program) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return false;
  connection_ = open_connection(ends[0]);
  std::array words{program.string(), library_.string(), card_description_};
  std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data()};
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) return connection_.reset(), false;
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;  // It goes on in a fork.
  return true;
}

}  // namespace memcast::cudnn
