#include "estimator/command/confinement/tracer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <climits>
#include <cstring>
#include <filesystem>

namespace memcast {
namespace {

using Word = unsigned long long;

constexpr int kEndOfCall = SIGTRAP | 0x80;

/// Ends a call before the kernel sees it. With no error, the call succeeds.
[[noreturn]] void answer(int error) { throw std::system_error(error, std::generic_category()); }

bool follows_link(const PathArgument& argument, int flags) {
  if (argument.use == PathUse::kOpen) return (flags & O_NOFOLLOW) == 0 && (flags & O_EXCL) == 0;
  return argument.follows_link ? (flags & AT_SYMLINK_NOFOLLOW) == 0 : (flags & AT_SYMLINK_FOLLOW) != 0;
}

bool writes(int open_flags) { return (open_flags & (O_ACCMODE | O_TRUNC)) != 0; }

/// As /proc/123/comm is, and /proc/sys is not.
bool is_of_process(const std::string& path) { return path.starts_with("/proc/") && std::isdigit(path[6]) != 0; }

}  // namespace

/// A thread's registers and memory, at the start of a system call.
class Tracer::Call {
 public:
  explicit Call(pid_t stopped) : thread(stopped) { ptrace(PTRACE_GETREGS, thread, nullptr, &registers); }

  static constexpr std::array kArguments{&user_regs_struct::rdi, &user_regs_struct::rsi, &user_regs_struct::rdx,
                                         &user_regs_struct::r10, &user_regs_struct::r8};

  [[nodiscard]] long number() const { return static_cast<long>(registers.orig_rax); }
  [[nodiscard]] Word argument(int index) const { return registers.*kArguments.at(static_cast<std::size_t>(index)); }
  [[nodiscard]] int integer(int index, int otherwise = 0) const {
    return index == kNoArgument ? otherwise : static_cast<int>(argument(index));
  }

  /// Whole words at multiples of their size, so that none reaches into a page that is not there.
  [[nodiscard]] std::string text_at(Word address) const {
    std::string text;
    for (Word start = address - (address % sizeof(Word)); text.size() < PATH_MAX; start += sizeof(Word)) {
      errno = 0;
      const auto letters = std::bit_cast<std::array<char, sizeof(Word)>>(ptrace(PTRACE_PEEKDATA, thread, start, 0));
      if (errno != 0) answer(EFAULT);
      for (Word index = start < address ? address - start : 0; index < letters.size(); ++index) {
        if (letters.at(index) == '\0') return text;
        text += letters.at(index);
      }
    }
    answer(ENAMETOOLONG);
  }

  /// The text goes onto the thread's stack, below the part that its function may use.
  void set_text(int index, std::string text) {
    constexpr Word kRedZone = 128;
    text.resize((text.size() / sizeof(Word) + 1) * sizeof(Word));
    stack_taken += text.size();
    const Word address = registers.rsp - kRedZone - stack_taken;
    for (Word offset = 0; offset < text.size(); offset += sizeof(Word)) {
      Word word = 0;
      std::memcpy(&word, &text[offset], sizeof word);
      if (ptrace(PTRACE_POKEDATA, thread, address + offset, word) != 0) answer(EFAULT);
    }
    registers.*kArguments.at(static_cast<std::size_t>(index)) = address;
  }

  [[nodiscard]] std::string path_of(int descriptor) const {
    std::error_code error;
    std::string path =
        std::filesystem::read_symlink(descriptor == AT_FDCWD ? fmt::format("/proc/{}/cwd", thread)
                                                             : fmt::format("/proc/{}/fd/{}", thread, descriptor),
                                      error);
    if (error) answer(EBADF);
    return path;
  }

  pid_t thread;
  user_regs_struct registers{};
  Word stack_taken = 0;
};

bool Tracer::take_over(pid_t job) {
  constexpr long kOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                            PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
  return ptrace(PTRACE_SETOPTIONS, job, nullptr, kOptions) == 0 && ptrace(PTRACE_CONT, job, nullptr, 0L) == 0;
}

void Tracer::on_stop(pid_t thread, int status) {
  const int event = status >> 16;
  const int signal = WSTOPSIG(status);
  if (event == PTRACE_EVENT_SECCOMP && on_call(thread)) {
    ptrace(PTRACE_SYSCALL, thread, nullptr, 0L);
    return;
  }
  if (const auto before = to_restore_.extract(thread); before && signal == kEndOfCall) {
    Call ended(thread);
    for (const auto argument : Call::kArguments) ended.registers.*argument = before.mapped().*argument;
    ptrace(PTRACE_SETREGS, thread, nullptr, &ended.registers);
  }
  // Each new thread starts with SIGSTOP.
  const bool is_ours = event != 0 || signal == kEndOfCall || signal == SIGSTOP;
  ptrace(PTRACE_CONT, thread, nullptr, is_ours ? 0L : long{signal});
}

bool Tracer::on_call(pid_t thread) {
  Call call(thread);
  user_regs_struct before = call.registers;
  try {
    check_socket_call(call);
    for (const PathArgument& argument : kPathArguments) {
      if (argument.call == call.number()) redirect(call, argument);
    }
  } catch (const std::system_error& outcome) {
    before.orig_rax = ~Word{0};
    before.rax = -static_cast<Word>(outcome.code().value());
    ptrace(PTRACE_SETREGS, thread, nullptr, &before);
    return false;
  }
  if (call.stack_taken == 0) return false;
  ptrace(PTRACE_SETREGS, thread, nullptr, &call.registers);
  to_restore_[thread] = before;
  return true;
}

// A stream is refused when it connects: libraries make one as they load, to see whether there is IPv6.
void Tracer::check_socket_call(const Call& call) {
  bool reaches_out = false;
  if (call.number() == SYS_socket) {
    const bool is_stream = (call.integer(1) & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_STREAM;
    reaches_out = call.integer(0) != AF_UNIX && call.integer(0) != AF_NETLINK && !is_stream;
  } else if (call.number() == SYS_connect || call.number() == SYS_bind) {
    const std::string family = call.text_at(call.argument(1));
    if (family == std::string{AF_UNIX}) {
      const std::string path = call.text_at(call.argument(1) + sizeof(sa_family_t));
      const bool may_connect = call.number() == SYS_connect && allows_network_;
      if (!path.empty() && !overlay_.holds(path) && !may_connect) answer(EACCES);
    } else {
      reaches_out = call.number() == SYS_connect && family != std::string{AF_NETLINK};
    }
  }
  if (!reaches_out || allows_network_) return;
  has_refused_network_ = true;
  answer(ENETUNREACH);
}

void Tracer::redirect(Call& call, const PathArgument& argument) {
  using enum PathUse;
  const int flags = call.integer(argument.flags);
  const bool only_reads = argument.use == kLook || argument.use == kEnter ||
                          (argument.use == kOpen && !writes(flags) && (flags & O_CREAT) == 0);
  if (only_reads && overlay_.is_untouched()) return;

  const int descriptor = call.integer(argument.descriptor, AT_FDCWD);
  const bool has_path = argument.path != kNoArgument && call.argument(argument.path) != 0;
  const std::string path = has_path ? call.text_at(call.argument(argument.path)) : "";
  if (path.empty()) {
    if (argument.use == kChange && !overlay_.holds(call.path_of(descriptor))) answer(0);
    return;
  }
  const Overlay::Found found = overlay_.find(path.starts_with('/') ? path : call.path_of(descriptor) + '/' + path,
                                             follows_link(argument, flags), call.thread);
  const std::string place = place_for(found, argument.use, flags);
  if (!found.is_direct || place != found.actual) call.set_text(argument.path, place + (path.ends_with('/') ? "/" : ""));
}

std::string Tracer::place_for(const Overlay::Found& found, PathUse use, int open_flags) {
  std::error_code absent;
  switch (use) {
    case PathUse::kLook:
      return found.actual;
    case PathUse::kEnter:  // The real folder, if there is one, so that `getcwd` gives its name.
      if (!S_ISDIR(found.mode)) return found.actual;
      return std::filesystem::is_directory(found.seen + '/', absent) ? found.seen + '/'
                                                                     : overlay_.own_copy(found, true);
    case PathUse::kOpen:
      return place_to_open(found, open_flags);
    case PathUse::kCreate:
      return place_to_open(found, O_WRONLY | O_CREAT | O_TRUNC);
    case PathUse::kChange:
      if (is_of_process(found.seen)) return found.actual;  // A file that is open, and has no name.
      return overlay_.own_copy(found, true);
    case PathUse::kAddEntry:
      if (found.mode != 0) answer(EEXIST);
      return overlay_.own_entry(found);
    case PathUse::kMoveEntry:
      return overlay_.own_entry(found);
    case PathUse::kRemoveEntry:  // Only an empty folder may go.
      return S_ISDIR(found.mode) ? overlay_.own_listing(found) : overlay_.own_entry(found);
  }
  answer(ENOSYS);
}

std::string Tracer::place_to_open(const Overlay::Found& found, int flags) {
  if (found.mode == 0) return (flags & O_CREAT) != 0 ? overlay_.own_entry(found) : found.actual;
  if ((flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) answer(EEXIST);
  if (S_ISDIR(found.mode)) {
    if (writes(flags)) return overlay_.own_copy(found, true);  // For O_TMPFILE.
    return found.is_direct || found.actual == found.seen ? found.actual : overlay_.own_listing(found);
  }
  const bool keeps_nothing = S_ISCHR(found.mode) || S_ISFIFO(found.mode) || is_of_process(found.seen);
  if (!writes(flags) || keeps_nothing) return found.actual;
  if (access(found.actual.c_str(), W_OK) != 0) answer(errno);
  return overlay_.own_copy(found, (flags & O_TRUNC) == 0);
}

}  // namespace memcast
