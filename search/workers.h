// Runs tasks side by side. Each worker is a fork that lasts, so that its scripts stay warm.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/process/lines.h"

namespace memcast {

class Workers {
 public:
  /// Gives a task's result, on one line.
  using Serve = std::function<std::string(std::size_t task)>;

  /// As many as this machine has cores and memory for.
  static std::size_t most_at_once();

  /// Each worker calls `make_server` once.
  Workers(std::size_t most, std::function<Serve()> make_server) : most_(most), make_server_(std::move(make_server)) {}
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  [[nodiscard]] std::size_t running() const;
  [[nodiscard]] bool has_room() const { return running() < most_; }
  void start(std::size_t task);

  /// Waits for any task that runs. Throws CannotTell if its worker has died.
  std::pair<std::size_t, std::string> next_result();

 private:
  struct Worker {
    pid_t process = 0;
    Connection connection;
    std::optional<std::size_t> task;
  };

  Worker& idle_worker();
  [[noreturn]] void serve(const Connection& connection) const;

  std::size_t most_;
  std::function<Serve()> make_server_;
  std::vector<Worker> workers_;
};

}  // namespace memcast
