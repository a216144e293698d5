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
#include <fstream>
#include <system_error>

#include "support/activity.h"
#include "support/bytes.h"
#include "support/errors.h"

namespace memcast {
namespace {

Bytes host_memory() {
  const Bytes of_machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  Bytes of_container = 0;  // The file says "max" where there is no limit.
  return std::ifstream("/sys/fs/cgroup/memory.max") >> of_container ? std::min(of_machine, of_container) : of_machine;
}

}  // namespace

std::size_t Workers::most_at_once() {
  constexpr Bytes kForEach = 4 * kGiB;  // A few ranks, their warm process, and the recording.
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  return static_cast<std::size_t>(std::max<Bytes>(std::min<Bytes>(CPU_COUNT(&cores), host_memory() / kForEach), 1));
}

Workers::~Workers() {
  for (const Worker& worker : workers_) {
    if (worker.task) kill(worker.process, SIGTERM);
    // Closing it would not reach the copies that later forks have.
    shutdown(fileno(worker.connection.get()), SHUT_RDWR);
  }
  for (const Worker& worker : workers_) waitpid(worker.process, nullptr, 0);
}

std::size_t Workers::running() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(workers_, [](const Worker& each) { return each.task.has_value(); }));
}

void Workers::serve(const Connection& connection) const {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  Activity::hide();
  int status = 0;
  try {
    const Serve result_of = make_server_();
    while (const auto task = receive_line(connection)) send_line(connection, result_of(std::stoul(*task)));
  } catch (const std::exception&) {
    status = 1;  // It must not return into the code that it was forked from.
  }
  shutdown(fileno(connection.get()), SHUT_RDWR);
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
  if (process == 0) serve(open_connection(ends[1]));
  return workers_.emplace_back(Worker{process, open_connection(ends[0])});
}

void Workers::start(std::size_t task) {
  Worker& worker = idle_worker();
  worker.task = task;
  send_line(worker.connection, std::to_string(task));
}

std::pair<std::size_t, std::string> Workers::next_result() {
  std::vector<pollfd> channels;
  channels.reserve(workers_.size());
  for (const Worker& worker : workers_)
    channels.push_back({worker.task ? fileno(worker.connection.get()) : -1, POLLIN, 0});
  while (poll(channels.data(), channels.size(), -1) <= 0) {
  }
  const auto ready = std::ranges::find_if(channels, [](const pollfd& each) { return each.revents != 0; });
  Worker& worker = workers_[static_cast<std::size_t>(ready - channels.begin())];
  std::optional<std::string> result = receive_line(worker.connection);
  if (!result) {
    throw CannotTell("a process that was running a layout has died",
                     "If the machine ran out of memory, give a smaller --jobs.");
  }
  return {std::exchange(worker.task, std::nullopt).value_or(0), std::move(*result)};
}

}  // namespace memcast
