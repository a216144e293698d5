#include "confinement/tracer.h"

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

/// Ends a call before the kernel sees it. With an error of zero or less, the call succeeds and returns that much.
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
                                         &user_regs_struct::r10, &user_regs_struct::r8,  &user_regs_struct::r9};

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

  /// With zeros to the end of a word.
  static std::string padded(std::string text) {
    text.resize(((text.size() / sizeof(Word)) + 1) * sizeof(Word));
    return text;
  }

  void write(Word address, const std::string& words) const {
    for (Word offset = 0; offset < words.size(); offset += sizeof(Word)) {
      Word word = 0;
      std::memcpy(&word, &words[offset], sizeof word);
      if (ptrace(PTRACE_POKEDATA, thread, address + offset, word) != 0) answer(EFAULT);
    }
  }

  void set(int index, Word value) { registers.*kArguments.at(static_cast<std::size_t>(index)) = value; }

  /// The text goes onto the thread's stack, below the part that its function may use.
  void set_text(int index, const std::string& text) {
    constexpr Word kRedZone = 128;
    const std::string words = padded(text);
    stack_taken += words.size();
    set(index, registers.rsp - kRedZone - stack_taken);
    write(argument(index), words);
  }

  [[nodiscard]] std::string absolute(const std::string& path, int descriptor = AT_FDCWD) const {
    return path.starts_with('/') ? path : path_of(descriptor) + '/' + path;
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

bool Tracer::take_over(pid_t first) {
  constexpr long kOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                            PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
  return ptrace(PTRACE_SETOPTIONS, first, nullptr, kOptions) == 0 && ptrace(PTRACE_CONT, first, nullptr, 0L) == 0;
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
    if (call.number() == SYS_getcwd) name_working_folder(call);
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
void Tracer::check_socket_call(Call& call) {
  bool reaches_out = false;
  if (call.number() == SYS_socket) {
    const bool is_stream = (call.integer(1) & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_STREAM;
    reaches_out = call.integer(0) != AF_UNIX && call.integer(0) != AF_NETLINK && !is_stream;
  } else if (call.number() == SYS_connect || call.number() == SYS_bind || call.number() == SYS_sendto) {
    const int address = call.number() == SYS_sendto ? 4 : 1;
    const std::string family = call.text_at(call.argument(address));
    if (family == std::string{AF_UNIX}) {
      const std::size_t length = call.argument(address + 1) - sizeof(sa_family_t);
      redirect_socket(call, address, call.text_at(call.argument(address) + sizeof(sa_family_t)).substr(0, length));
    } else {
      reaches_out = call.number() != SYS_bind && family != std::string{AF_NETLINK};
    }
  }
  if (!reaches_out || allows_network_) return;
  has_refused_network_ = true;
  answer(ENETUNREACH);
}

// A socket's path has little room. So the job's own get names in the abstract namespace, and an entry that only shows
// them.
void Tracer::redirect_socket(Call& call, int address, const std::string& path) {
  if (path.empty() || overlay_.holds(path)) return;
  const Overlay::Found found = overlay_.find(call.absolute(path), true, call.thread);
  if (call.number() == SYS_bind) {
    if (found.mode != 0) answer(EADDRINUSE);
    if (mknod(overlay_.own_entry(found).c_str(), S_IFSOCK | S_IRWXU, 0) != 0) answer(errno);
  } else if (found.mode == 0 || !found.is_own) {
    if (found.mode == 0 || !allows_network_) answer(found.mode == 0 ? ENOENT : EACCES);
    return;
  }
  const std::string name =
      std::string{AF_UNIX, 0, 0} + fmt::format("memcast-{}-{}", getpid(), std::hash<std::string>()(found.seen));
  call.set_text(address, name);
  call.set(address + 1, name.size());
}

void Tracer::name_working_folder(const Call& call) const {
  const std::optional<std::string> seen = overlay_.seen_name_of(call.path_of(AT_FDCWD));
  if (!seen) return;
  if (Call::padded(*seen).size() > call.argument(1)) answer(ERANGE);
  call.write(call.argument(0), Call::padded(*seen));
  answer(-static_cast<int>(seen->size() + 1));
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
  const Overlay::Found found =
      overlay_.find(call.absolute(path, descriptor), follows_link(argument, flags), call.thread);
  const std::string place = place_for(found, argument.use, flags);
  // A script gets the name that it was started by as its $0.
  std::error_code absent;
  if (call.number() == SYS_execve && std::filesystem::equivalent(call.absolute(path), place, absent)) return;
  if (!found.is_direct || place != found.actual) call.set_text(argument.path, place + (path.ends_with('/') ? "/" : ""));
}

std::string Tracer::place_for(const Overlay::Found& found, PathUse use, int open_flags) {
  std::error_code absent;
  switch (use) {
    case PathUse::kLook:  // A folder that has moved must be the same one that opening it gives.
      return S_ISDIR(found.mode) && !found.is_own && !found.seen.empty() && found.actual != found.seen
                 ? overlay_.own_copy(found, true)
                 : found.actual;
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
      return S_ISDIR(found.mode) ? overlay_.own_listing(found) : overlay_.own_copy(found, true);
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
