// The system calls of x86-64 Linux that name a file, or change one that is open for reading.
#pragma once

#include <sys/syscall.h>

#include <array>
#include <cstdint>

namespace memcast {

enum class PathUse : std::uint8_t {
  kLook,
  kEnter,
  kOpen,
  kCreate,  ///< Opens it empty.
  kChange,
  kAddEntry,
  kMoveEntry,
  kRemoveEntry,
};

inline constexpr int kNoArgument = -1;

/// The numbers are positions among the call's arguments. A call with two paths has two rows.
struct PathArgument {
  long call = 0;
  PathUse use = PathUse::kLook;
  int descriptor = kNoArgument;  ///< Of the folder that it starts from, or without a path, of the file.
  int path = kNoArgument;
  bool follows_link = true;
  int flags = kNoArgument;
};

// These are newer than some systems' headers.
inline constexpr long kStatx = 332;
inline constexpr long kFaccessat2 = 439;
inline constexpr long kFchmodat2 = 452;

/// io_uring_setup, openat2, setxattrat, removexattrat and file_setattr. Programs then use the calls below.
inline constexpr auto kCallsSaidToBeMissing = std::to_array<long>({425, 437, 463, 466, 469});

inline constexpr auto kPathArguments = [] {
  using enum PathUse;
  constexpr int kNo = kNoArgument;
  return std::to_array<PathArgument>({
      {SYS_openat, kOpen, 0, 1, true, 2},
      {SYS_open, kOpen, kNo, 0, true, 1},
      {SYS_creat, kCreate, kNo, 0},
      {SYS_newfstatat, kLook, 0, 1, true, 3},
      {kStatx, kLook, 0, 1, true, 2},
      {SYS_stat, kLook, kNo, 0},
      {SYS_lstat, kLook, kNo, 0, false},
      {SYS_statfs, kLook, kNo, 0},
      {SYS_access, kLook, kNo, 0},
      {SYS_faccessat, kLook, 0, 1},
      {kFaccessat2, kLook, 0, 1, true, 3},
      {SYS_readlink, kLook, kNo, 0, false},
      {SYS_readlinkat, kLook, 0, 1, false},
      {SYS_getxattr, kLook, kNo, 0},
      {SYS_lgetxattr, kLook, kNo, 0, false},
      {SYS_listxattr, kLook, kNo, 0},
      {SYS_llistxattr, kLook, kNo, 0, false},
      {SYS_inotify_add_watch, kLook, kNo, 1},
      {SYS_execve, kLook, kNo, 0},
      {SYS_execveat, kLook, 0, 1, true, 4},
      {SYS_chdir, kEnter, kNo, 0},
      {SYS_mkdir, kAddEntry, kNo, 0, false},
      {SYS_mkdirat, kAddEntry, 0, 1, false},
      {SYS_mknod, kAddEntry, kNo, 0, false},
      {SYS_mknodat, kAddEntry, 0, 1, false},
      {SYS_symlink, kAddEntry, kNo, 1, false},
      {SYS_symlinkat, kAddEntry, 1, 2, false},
      {SYS_link, kChange, kNo, 0, false},
      {SYS_link, kAddEntry, kNo, 1, false},
      {SYS_linkat, kChange, 0, 1, false, 4},
      {SYS_linkat, kAddEntry, 2, 3, false},
      {SYS_rename, kMoveEntry, kNo, 0, false},
      {SYS_rename, kRemoveEntry, kNo, 1, false},
      {SYS_renameat, kMoveEntry, 0, 1, false},
      {SYS_renameat, kRemoveEntry, 2, 3, false},
      {SYS_renameat2, kMoveEntry, 0, 1, false},
      {SYS_renameat2, kRemoveEntry, 2, 3, false},
      {SYS_unlink, kRemoveEntry, kNo, 0, false},
      {SYS_unlinkat, kRemoveEntry, 0, 1, false},
      {SYS_rmdir, kRemoveEntry, kNo, 0, false},
      {SYS_truncate, kChange, kNo, 0},
      {SYS_chmod, kChange, kNo, 0},
      {SYS_fchmod, kChange, 0},
      {SYS_fchmodat, kChange, 0, 1},
      {kFchmodat2, kChange, 0, 1, true, 3},
      {SYS_chown, kChange, kNo, 0},
      {SYS_lchown, kChange, kNo, 0, false},
      {SYS_fchown, kChange, 0},
      {SYS_fchownat, kChange, 0, 1, true, 4},
      {SYS_utime, kChange, kNo, 0},
      {SYS_utimes, kChange, kNo, 0},
      {SYS_futimesat, kChange, 0, 1},
      {SYS_utimensat, kChange, 0, 1, true, 3},
      {SYS_setxattr, kChange, kNo, 0},
      {SYS_lsetxattr, kChange, kNo, 0, false},
      {SYS_fsetxattr, kChange, 0},
      {SYS_removexattr, kChange, kNo, 0},
      {SYS_lremovexattr, kChange, kNo, 0, false},
      {SYS_fremovexattr, kChange, 0},
  });
}();

}  // namespace memcast
