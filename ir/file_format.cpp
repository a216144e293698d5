#include "ir/file_format.h"

#include <caffe2/serialize/inline_container.h>
#include <fmt/format.h>

#include <cerrno>
#include <fstream>
#include <string>
#include <system_error>

#include "support/errors.h"

namespace memcast {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const fs::path& file, std::string_view what_it_is) {
  throw BadInput(fmt::format("{} is {}", file.string(), what_it_is),
                 "Save the model as TorchScript: torch.jit.save(torch.jit.script(model), \"model.pt\")");
}

[[noreturn]] void cannot_open(const fs::path& file, const std::error_code& reason) {
  throw BadInput(fmt::format("cannot open {}: {}", file.string(), reason.message()),
                 "Give the path of a TorchScript file that you may read.");
}

void require_zip(const fs::path& file) {
  std::error_code error;
  const fs::file_status status = fs::status(file, error);
  if (error) cannot_open(file, error);
  if (fs::is_directory(status)) refuse(file, "a folder, not a TorchScript file");
  if (!fs::is_regular_file(status)) refuse(file, "a pipe or a device, not a TorchScript file");

  std::ifstream stream(file, std::ios::binary);
  if (!stream) cannot_open(file, {errno, std::generic_category()});
  std::string magic(4, '\0');
  stream.read(magic.data(), std::ssize(magic));
  if (stream.gcount() == 0) refuse(file, "empty");
  if (magic != "PK\3\4") refuse(file, "not a TorchScript file");
}

}  // namespace

void require_torchscript(const fs::path& file) {
  require_zip(file);
  try {
    caffe2::serialize::PyTorchStreamReader archive(file.string());
    if (archive.hasRecord("constants.pkl")) return;
    if (archive.hasRecord("archive_format")) refuse(file, "a torch.export archive, not TorchScript");
    refuse(file, "a state dict or a pickled model from torch.save, not TorchScript");
  } catch (const c10::Error&) {
    refuse(file, "a ZIP archive that is cut short, damaged or not PyTorch's");
  }
}

}  // namespace memcast
