#include "cudnn/locating.h"

#include <dlfcn.h>

#include <set>
#include <sstream>
#include <vector>

#include "support/text.h"

namespace memcast::cudnn {
namespace {

namespace fs = std::filesystem;

fs::path first_that_exists(const std::vector<fs::path>& folders, const fs::path& file) {
  for (std::error_code error; const fs::path& folder : folders) {
    if (!folder.empty() && fs::exists(folder / file, error)) return folder / file;
  }
  return {};
}

fs::path on_path(const char* program) {
  std::vector<fs::path> folders;
  std::istringstream path(environment_variable("PATH"));
  for (std::string folder; std::getline(path, folder, ':');) folders.emplace_back(folder);
  return first_that_exists(folders, program);
}

fs::path resolved(const fs::path& file) {
  std::error_code error;
  return fs::canonical(file, error);
}

/// conda puts cuDNN into an environment's lib/ itself, and pip into a package below it.
void add_environment(std::vector<fs::path>& folders, const fs::path& lib) {
  folders.push_back(lib);
  std::set<fs::path> pythons;
  for (std::error_code error; const fs::path& entry : fs::directory_iterator(lib, error)) {
    if (entry.filename().string().starts_with("python3")) pythons.insert(entry);
  }
  for (const fs::path& python : pythons) folders.push_back(python / "site-packages/nvidia/cudnn/lib");
}

}  // namespace

fs::path library_of(const void* address) {
  Dl_info library{};
  return dladdr(address, &library) != 0 ? resolved(library.dli_fname) : fs::path();
}

fs::path find_cudnn(const fs::path& libtorch) {
  if (std::string given = environment_variable("MEMCAST_CUDNN"); !given.empty()) return given;
  std::vector folders{libtorch.parent_path() / "../../nvidia/cudnn/lib"};
  add_environment(folders, libtorch.parent_path());
  fs::path python = environment_variable("MEMCAST_PYTHON");
  if (python.empty()) python = on_path("python");
  if (!python.empty()) add_environment(folders, python.parent_path().parent_path() / "lib");
  return first_that_exists(folders, "libcudnn.so.9");
}

// This code may be in a library of the runtime folder, in the executable, or in a program that uses the C++ interface.
fs::path find_answering_program() {
  static const char kHere = 0;
  std::vector folders{library_of(&kHere).parent_path()};
  for (const fs::path& executable : {resolved("/proc/self/exe"), resolved(on_path("memcast"))}) {
    if (!executable.empty()) folders.push_back(executable.parent_path().parent_path() / "lib/memcast/runtime");
  }
  return first_that_exists(folders, "ask-cudnn/memcast-cudnn");
}

std::string version_name(long version) {
  return std::to_string(version / 10'000) + '.' + std::to_string(version / 100 % 100) + '.' +
         std::to_string(version % 100);
}

}  // namespace memcast::cudnn
