#include "ir/strip.h"

#include "ir/exported/reader.h"
#include "ir/exported/strip.h"
#include "ir/load.h"
#include "ir/torchscript/strip.h"

namespace memcast {

std::string strip_model(const std::filesystem::path& file, const Limits& limits) {
  std::string bytes;
  load_confined(file, limits, [&] {
    const std::shared_ptr<Archive> archive = Archive::open(file, limits);
    if (archive->is_exported())
      exported::read_program(archive, {});  // What cannot be estimated is not worth committing.
    bytes = serialize(archive->is_exported() ? exported::strip(archive) : torchscript::strip(archive, limits));
  });
  return bytes;
}

}  // namespace memcast
