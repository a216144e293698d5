#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace memcast {

/// A text file as UTF-8 without a byte order mark, also if Windows saved it as UTF-16. Throws BadInput.
std::string read_text_file(const std::filesystem::path& path);

/// Throws the BadInput that writing would, if the folder is missing.
void require_folder_for(const std::filesystem::path& path);

/// Up to `most` bytes of a regular file. Nothing of one that is missing or cannot be read.
std::string read_start(const std::filesystem::path& path, std::size_t most);

/// Writes beside `path` and renames, so that a failure leaves what was there. A file keeps its owner and permissions,
/// and one that is read-only is refused. Throws BadInput.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// While one exists, other processes that want the same file's lock wait. A missing file is empty meanwhile.
class FileLock {
 public:
  /// Throws BadInput.
  explicit FileLock(std::filesystem::path path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace memcast
