#include "estimator/file/fallback/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "cudnn/locating.h"
#include "estimator/file/phantom/linked_release.h"
#include "support/activity.h"
#include "support/text.h"

namespace memcast::fallback {
namespace {

using Environment = std::map<std::string, std::string>;

std::string linked_release_name() { return fmt::format("{}.{}", linked_version().first, linked_version().second); }

CannotTell needs_cuda_python(const std::string& cause) {
  return {cause, fmt::format("It would run on the null GPU, which needs no card. Install a CUDA build of PyTorch "
                             "(pip install 'torch=={}.*'), or name a Python that has one in MEMCAST_PYTHON.",
                             linked_release_name())};
}

Environment inherited_environment() {
  Environment variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t sign = text.find('=');
    if (sign != std::string_view::npos) variables.emplace(text.substr(0, sign), text.substr(sign + 1));
  }
  // The Python package points the executable at its own PyTorch's libraries, and this Python may have others.
  if (const std::string own = variables["MEMCAST_ADDED_LIBRARY_PATH"]; !own.empty()) {
    variables["LD_LIBRARY_PATH"].erase(0, own.size() + 1);
  }
  // Only the requests count. The allocator's model and the rule for cuBLAS decide the rest.
  for (const char* name : {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF", "PYTORCH_NO_CUDA_MEMORY_CACHING",
                           "CUBLAS_WORKSPACE_CONFIG", "CUBLASLT_WORKSPACE_SIZE", "MEMCAST_LOGS"}) {
    variables.erase(name);
  }
  return variables;
}

std::vector<std::string> null_gpu_environment(const Card& card, const std::filesystem::path& runtime) {
  std::string libraries;
  for (const char* name :
       {"libmemcast_kernels.so", "libcuda.so.1", "libnvidia-ml.so.1", "libnvrtc.so.12", "libnvrtc.so.13"}) {
    libraries += (libraries.empty() ? "" : ":") + (runtime / name).string();
  }
  const std::string python_path = environment_variable("PYTHONPATH");
  Environment variables{
      {"LD_PRELOAD", libraries},
      {"PYTHONPATH", runtime.string() + (python_path.empty() ? "" : ':' + python_path)},
      {"PYTHONDONTWRITEBYTECODE", "1"},
      {"NULL_GPU_CARD", card.key},
      {"NULL_GPU_FIGURES", fmt::format("{} {} {}", card.capability, card.multiprocessors, card.total)},
      {"NULL_GPU_LIMIT_BYTES", std::to_string(kMostBytes)},
      {"CUDA_VISIBLE_DEVICES", "0"},
      {"USE_PYTORCH_KERNEL_CACHE", "0"},  // Keeps the empty kernels out of PyTorch's cache on disk.
      {"TORCH_DISABLE_NATIVE_JIT", "1"},  // Newer releases put Triton's kernels over some, and Triton needs a driver.
      {"OMP_NUM_THREADS", "1"},
  };
  variables.merge(inherited_environment());
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

/// It talks through its standard input, and what it prints is dropped. Zero if it cannot be started.
pid_t spawn_on(int socket, std::vector<std::string> words, std::vector<std::string> environment) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words.front().c_str(), &actions, nullptr, pointers_to(words).data(),
                                 pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? child : 0;
}

}  // namespace

Process& Process::of(const Card& card) {
  static std::map<std::tuple<std::string, std::string, Bytes>, Process> processes;
  const std::string named = environment_variable("MEMCAST_PYTHON");
  const std::string python = named.empty() ? "python" : named;
  return processes.try_emplace({python, card.key, card.total}, python, card).first->second;
}

const Json& Process::ask(const Json& question, const Limits& limits, double& seconds_spent) {
  std::string text = question.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (const auto known = answers_.find(text); known != answers_.end()) return known->second;
  if (!connection_ && !absence_) start();
  if (absence_) throw CannotTell(*absence_);

  const auto too_slow = [&] { return limits.breach(&Limits::seconds, "the null GPU takes more seconds for it than"); };
  const double seconds_left = static_cast<double>(limits.seconds) - seconds_spent;
  if (seconds_left <= 0) throw too_slow();
  send_line(connection_,
            fmt::format(R"({{"seconds": {}, "host_memory": {}, "call": {}}})", seconds_left, limits.host_memory, text));
  std::optional<Json> answer = receive();
  if (!answer) {
    if (reap() == SIGPROF) {
      seconds_spent += seconds_left;
      throw too_slow();
    }
    answer = {{"seconds", 0}, {"refusal", "it crashes on the null GPU"}};
  }
  seconds_spent += answer->at("seconds").get<double>();
  if (answer->contains("lacks_host_memory")) {
    throw limits.breach(&Limits::host_memory, "the null GPU takes more host memory for it than");
  }
  return answers_[std::move(text)] = std::move(*answer);
}

void Process::start() {
  const Activity activity("starting PyTorch on the null GPU");
  const std::filesystem::path runtime = cudnn::find_answering_program().parent_path().parent_path();
  if (runtime.empty()) {
    absence_.emplace("the null GPU, which would run it, was not found", "Put the `memcast` executable on the PATH.");
    return;
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) {
    connection_ = open_connection(ends[0]);
    // -P keeps it from importing a repository's files where that is the working folder.
    child_ = spawn_on(ends[1], {python_, "-P", "-m", "memcast_kernels", linked_release_name()},
                      null_gpu_environment(card_, runtime));
    close(ends[1]);
  }
  const std::optional<Json> greeting = child_ > 0 ? receive() : std::nullopt;
  if (greeting && !greeting->contains("refusal")) return;
  reap();
  absence_ = needs_cuda_python(greeting ? greeting->at("refusal").get<std::string>()
                                        : fmt::format("`{}` does not start as Python 3.11 or later", python_));
}

std::optional<Json> Process::receive() {
  const std::optional<std::string> line = receive_line(connection_);
  return line ? std::optional(Json::parse(*line)) : std::nullopt;
}

int Process::reap() {
  connection_.reset();
  int status = 0;
  while (child_ > 0 && waitpid(child_, &status, 0) < 0 && errno == EINTR) continue;
  child_ = 0;
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

}  // namespace memcast::fallback
