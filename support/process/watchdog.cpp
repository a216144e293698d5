#include "support/process/watchdog.h"

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <mutex>

namespace memcast {
namespace {

constexpr int kCannotTell = 3;
constexpr std::chrono::milliseconds kPollInterval(20);

bool is_allowed = false;
std::uintptr_t stack_top = 0;
std::uintptr_t stack_reach = 0;  ///< How far below its top an overflowing stack faults.

[[noreturn]] void end_process(std::string_view message) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  exit_at_once(kCannotTell);
}

void on_crash(int signal, siginfo_t* fault, void* /*context*/) {
  if (signal == SIGSEGV && stack_top - std::bit_cast<std::uintptr_t>(fault->si_addr) < stack_reach) {
    end_process(
        "memcast: cannot tell: the model is nested deeper than the limit of the stack\n"
        "  If the model is meant to be, raise it: ulimit -s KIBIBYTES\n");
  }
  end_process(
      "memcast: cannot tell: the process crashed, as a damaged model file can make LibTorch do\n"
      "  If PyTorch itself can run the model, please report this, with the model and the command.\n");
}

Bytes resident_bytes() {
  Bytes pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

/// A busy machine or a slow disk takes none of it.
double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::string last_words(const CannotTell& error) { return format_error("cannot tell", error.what(), error.next_step()); }

}  // namespace

void Watchdog::allow() {
  is_allowed = true;
  rlimit stack{};
  getrlimit(RLIMIT_STACK, &stack);
  stack_top = std::bit_cast<std::uintptr_t>(__builtin_frame_address(0));
  stack_reach = std::min<rlim_t>(stack.rlim_cur, 16 * kGiB) + kMiB;

  static std::array<char, 64 * kKiB> spare_stack;
  const stack_t spare{.ss_sp = spare_stack.data(), .ss_flags = 0, .ss_size = spare_stack.size()};
  sigaltstack(&spare, nullptr);
  struct sigaction action{};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigaction(signal, &action, nullptr);
}

Watchdog::Watchdog(const Limits& limits, Limits::Limit seconds) {
  if (!is_allowed) return;
  // The messages are made now, as there may be no memory for them later.
  watcher_ =
      std::jthread([deadline = processor_seconds() + static_cast<double>(limits.*seconds), most = limits.host_memory,
                    too_slow = last_words(limits.breach(seconds, "the model takes more seconds than")),
                    too_large = last_words(limits.breach(
                        &Limits::host_memory, "the model takes more host memory than"))](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any sleep;
        while (!sleep.wait_for(lock, stop, kPollInterval, [&] { return stop.stop_requested(); })) {
          if (processor_seconds() > deadline) end_process(too_slow);
          if (resident_bytes() > most) end_process(too_large);
        }
      });
}

void exit_at_once(int status) {
  // One of them would remove this file, which LLVM's OpenMP makes as LibTorch loads it.
  unlink(fmt::format("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", getpid(), getuid()).c_str());
  std::_Exit(status);
}

}  // namespace memcast
