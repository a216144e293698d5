#include "confinement/kernel_guards.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <vector>

#include "confinement/quick_reads.h"
#include "confinement/system_calls.h"

namespace memcast {
namespace {

/// A seccomp program: the first rule that matches a call decides.
class CallFilter {
 public:
  CallFilter() {
    constexpr std::uint32_t kFirstCallOfX32 = 0x40000000;
    load(offsetof(seccomp_data, arch));
    code_.push_back({BPF_JMP | BPF_JEQ, 1, 0, AUDIT_ARCH_X86_64});
    end_with(SECCOMP_RET_ERRNO | ENOSYS);
    load(offsetof(seccomp_data, nr));
    code_.push_back({BPF_JMP | BPF_JGE, 0, 1, kFirstCallOfX32});
    end_with(SECCOMP_RET_ERRNO | ENOSYS);
  }

  void on(long call, std::uint32_t action) {
    code_.push_back({BPF_JMP | BPF_JEQ, 0, 1, static_cast<std::uint32_t>(call)});
    end_with(action);
  }

  /// `test` is BPF_JEQ or BPF_JSET.
  void on(long call, int argument, std::uint16_t test, std::uint32_t value, std::uint32_t action) {
    code_.push_back({BPF_JMP | BPF_JEQ, 0, 4, static_cast<std::uint32_t>(call)});
    load(offsetof(seccomp_data, args) + (sizeof(std::uint64_t) * static_cast<std::size_t>(argument)));
    code_.push_back({static_cast<std::uint16_t>(BPF_JMP | test), 0, 1, value});
    end_with(action);
    load(offsetof(seccomp_data, nr));
  }

  bool install() {
    end_with(SECCOMP_RET_ALLOW);
    const sock_fprog program{static_cast<std::uint16_t>(code_.size()), code_.data()};
    // Otherwise some kernels slow the process down, to guard it against side channels.
    constexpr unsigned kAllowSpeculation = 4;
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, kAllowSpeculation, &program) == 0;
  }

 private:
  void load(std::size_t offset) { code_.push_back({BPF_LD | BPF_ABS, 0, 0, static_cast<std::uint32_t>(offset)}); }
  void end_with(std::uint32_t action) { code_.push_back({BPF_RET, 0, 0, action}); }

  std::vector<sock_filter> code_;
};

bool filter_calls(Permissions permissions) {
  CallFilter filter;
  for (const long call : kCallsSaidToBeMissing) filter.on(call, SECCOMP_RET_ERRNO | ENOSYS);
  if (permissions.writes) {
    for (const int family : {AF_INET, AF_INET6, AF_PACKET}) {
      filter.on(SYS_socket, 0, BPF_JEQ, static_cast<std::uint32_t>(family), SECCOMP_RET_ERRNO | ENETUNREACH);
    }
    return filter.install();
  }
  filter.on(SYS_open, 1, BPF_JSET, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, SECCOMP_RET_TRACE);
  for (const long call : {SYS_open, SYS_stat, SYS_lstat}) filter.on(call, 5, BPF_JEQ, kPassOfRead, SECCOMP_RET_ALLOW);
  for (const PathArgument& argument : kPathArguments) {
    // That is how `fstat` is made.
    if (argument.use == PathUse::kLook && argument.flags != kNoArgument) {
      filter.on(argument.call, argument.flags, BPF_JSET, AT_EMPTY_PATH, SECCOMP_RET_ALLOW);
    }
    filter.on(argument.call, SECCOMP_RET_TRACE);
  }
  for (const long call : {SYS_socket, SYS_connect, SYS_bind, SYS_getcwd}) filter.on(call, SECCOMP_RET_TRACE);
  filter.on(SYS_sendto, 5, BPF_JSET, ~0U, SECCOMP_RET_TRACE);  // With an address.
  // These set a file's flags, as `chattr` does. They succeed, and do nothing.
  for (const std::uint32_t request : {0x40086602, 0x401c5820})
    filter.on(SYS_ioctl, 1, BPF_JEQ, request, SECCOMP_RET_ERRNO);
  return filter.install();
}

// Landlock's interface is newer than some systems' headers.
constexpr long kCreateRuleset = 444;
constexpr long kAddRule = 445;
constexpr long kRestrictSelf = 446;
constexpr std::uint64_t kWriteFile = 1U << 1U;
constexpr std::uint64_t kChangeEntries = 0x3ff0;
constexpr std::uint64_t kTruncate = 1U << 14U;

struct [[gnu::packed]] PathRule {
  std::uint64_t rights;
  std::int32_t folder;
};

void forbid_writes_outside(const std::string& scratch) {
  const long version = syscall(kCreateRuleset, nullptr, 0, 1);
  if (version < 2) return;  // The first lets no file move to another folder.
  const std::uint64_t contents = kWriteFile | (version > 2 ? kTruncate : 0);
  const std::uint64_t all = contents | kChangeEntries;
  const long rules = syscall(kCreateRuleset, &all, sizeof all, 0);
  for (const auto& [folder, rights] : {std::pair(scratch.c_str(), all), {"/dev", contents}, {"/proc", contents}}) {
    const PathRule rule{rights, open(folder, O_PATH | O_CLOEXEC)};
    syscall(kAddRule, rules, 1, &rule, 0);
  }
  syscall(kRestrictSelf, rules, 0);
}

}  // namespace

bool raise_guards(Permissions permissions, const std::string& scratch) {
  if (permissions.writes && permissions.network) return true;
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return false;
  if (!permissions.writes) forbid_writes_outside(scratch);
  return filter_calls(permissions);
}

}  // namespace memcast
