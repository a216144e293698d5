#include "search/workers.h"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <system_error>

#include "support/activity.h"
#include "support/bytes.h"
#include "support/errors.h"

namespace memcast {
namespace {

void send_all(int channel, std::string_view bytes) {
  for (ssize_t sent = 0; !bytes.empty() && sent >= 0;
       bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(sent, 0))))
    sent = send(channel, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

/// Empty if the other side has gone. It sends nothing more until it is answered.
std::string receive_line(int channel) {
  std::string line;
  std::array<char, 64 * kKiB> part{};
  while (!line.ends_with('\n')) {
    const ssize_t count = read(channel, part.data(), part.size());
    if (count <= 0) return "";
    line.append(part.data(), static_cast<std::size_t>(count));
  }
  return line;
}

}  // namespace

std::size_t Workers::most_at_once() {
  constexpr Bytes kForEach = 4 * kGiB;  // A few ranks, their warm process, and the recording.
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  const Bytes memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return static_cast<std::size_t>(std::max<Bytes>(std::min<Bytes>(CPU_COUNT(&cores), memory / kForEach), 1));
}

Workers::~Workers() {
  for (const Worker& worker : workers_) {
    if (worker.task) kill(worker.process, SIGTERM);
    shutdown(worker.channel, SHUT_RDWR);  // Closing it would not reach the copies that later forks have.
    close(worker.channel);
  }
  for (const Worker& worker : workers_) waitpid(worker.process, nullptr, 0);
}

std::size_t Workers::running() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(workers_, [](const Worker& each) { return each.task.has_value(); }));
}

void Workers::serve(int channel) const {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  Activity::hide();
  int status = 0;
  try {
    const Serve result_of = make_server_();
    for (std::string task; !(task = receive_line(channel)).empty();)
      send_all(channel, result_of(std::stoul(task)) + '\n');
  } catch (const std::exception&) {
    status = 1;  // It must not return into the code that it was forked from.
  }
  shutdown(channel, SHUT_RDWR);
  _exit(status);
}

Workers::Worker& Workers::idle_worker() {
  const auto idle = std::ranges::find_if(workers_, [](const Worker& each) { return !each.task; });
  if (idle != workers_.end()) return *idle;
  std::array<int, 2> ends{};
  const pid_t process = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? fork() : -1;
  if (process < 0)
    throw CannotTell("cannot start a process: " + std::generic_category().message(errno), "Give a smaller --jobs.");
  close(ends[process == 0 ? 0 : 1]);
  if (process == 0) serve(ends[1]);
  return workers_.emplace_back(Worker{process, ends[0]});
}

void Workers::start(std::size_t task) {
  Worker& worker = idle_worker();
  worker.task = task;
  send_all(worker.channel, std::to_string(task) + '\n');
}

std::pair<std::size_t, std::string> Workers::next_result() {
  std::vector<pollfd> channels;
  channels.reserve(workers_.size());
  for (const Worker& worker : workers_) channels.push_back({worker.task ? worker.channel : -1, POLLIN, 0});
  while (poll(channels.data(), channels.size(), -1) <= 0) {
  }
  const auto ready = std::ranges::find_if(channels, [](const pollfd& each) { return each.revents != 0; });
  Worker& worker = workers_[static_cast<std::size_t>(ready - channels.begin())];
  std::string result = receive_line(worker.channel);
  if (result.empty()) {
    throw CannotTell("a process that was running a layout has died",
                     "If the machine ran out of memory, give a smaller --jobs.");
  }
  return {std::exchange(worker.task, std::nullopt).value_or(0), std::move(result)};
}

}  // namespace memcast
