// The command line as a library, for a fork of the Python that holds the model.
#include <sstream>

#include "cli/run.h"
#include "estimator/module/module_source.h"
#include "support/files.h"

/// Runs the words, with Python's module as their model, and writes what would be printed to two files.
extern "C" int memcast_main(memcast::AskPython python, const char* const* words, int count, const char* out_file,
                            const char* err_file) {
  std::ostringstream out;
  std::ostringstream err;
  const int status = memcast::cli::run({words, words + count}, {out, err},
                                       [python] { return std::make_unique<memcast::ModuleSource>(python); });
  memcast::write_file(out_file, out.str());
  memcast::write_file(err_file, err.str());
  return status;
}
