// A shell script may set PYTHONPATH anew. Each process loads this library first, and so gets memcast's hooks back.
#include <cstdlib>
#include <string>

namespace {

[[gnu::constructor]] void keep_hooks_on_python_path() {
  const char* hooks = std::getenv("MEMCAST_HOOKS");
  const char* given = std::getenv("PYTHONPATH");
  const std::string path = given != nullptr ? given : "";
  if (hooks == nullptr || path.starts_with(hooks)) return;
  setenv("PYTHONPATH", (hooks + (path.empty() ? "" : ":" + path)).c_str(), 1);
}

}  // namespace
