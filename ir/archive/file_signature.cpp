#include "ir/archive/file_signature.h"

#include <algorithm>
#include <array>
#include <string>

#include "support/text.h"

namespace memcast {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kWeightsAreNotEnough =
    R"(It has weights and no code. Build the model in Python, with any weights, and save it: torch.jit.save(torch.jit.script(model), "model.pt"))";
constexpr std::string_view kExportTheOriginal =
    R"(Export the PyTorch model that it was made from: torch.jit.save(torch.jit.script(model), "model.pt"))";

struct Signature {
  std::size_t offset = 0;
  std::string_view bytes;
  ForeignFile file;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {0, kGitLfsMagic, {"a Git LFS pointer, not the file that it stands for", "Fetch the file: git lfs pull"}},
    {0, "GGUF", {"a GGUF file, for llama.cpp", kExportTheOriginal}},
    {4, "PTMF", {"a mobile flatbuffer, which has bytecode and no graph", kExportTheOriginal}},
    {4, "ET12", {"an ExecuTorch program", kExportTheOriginal}},
    {4, "TFL3", {"a TensorFlow Lite model", "memcast estimates PyTorch models only."}},
    {0, "\x89HDF", {"an HDF5 file, as Keras saves", "memcast estimates PyTorch models only."}},
    {0, "\x93NUMPY", {"a NumPy array", kHowToExport}},
    {0, "\x1f\x8b", {"compressed with gzip", "Unpack it first."}},
    {257, "ustar", {"a tar archive", "Unpack it first."}},
    // The length of the JSON header comes first, in eight bytes.
    {4, "\0\0\0\0{"sv, {"a safetensors file", kWeightsAreNotEnough}},
});

/// A protocol buffer that opens with a small `ir_version`, and goes on with another field of ONNX's ModelProto.
bool is_onnx(std::string_view head) {
  return head.size() > 2 && head[0] == '\x08' && static_cast<unsigned char>(head[1]) < 64 &&
         contains("\x12\x1a\x22\x28\x32\x3a\x42", head.substr(2, 1));
}

bool is_html(std::string_view head) {
  const std::string start = lowercase(trim(head.substr(head.starts_with("\xef\xbb\xbf") ? 3 : 0, 1024)));
  return start.starts_with('<') && (contains(start, "html") || contains(start, "<head") || contains(start, "<body"));
}

}  // namespace

std::optional<ForeignFile> recognize_foreign(std::string_view head, std::string_view tail) {
  if (head.empty()) return ForeignFile{"empty", "Save or download it again."};
  if (head.starts_with(kStrippedMagic)) return std::nullopt;
  if (head.starts_with(trim(kStrippedMagic))) {
    return ForeignFile{"a stripped model whose line endings were changed",
                       "Strip it again, and mark it `binary` in .gitattributes."};
  }
  if (head.starts_with("PK\3\4")) {
    if (contains(head.substr(0, 256), "serialized_exported_program.json")) {
      return ForeignFile{"a torch.export archive from PyTorch 2.7 or before",
                         "Export it again with PyTorch 2.9 or later."};
    }
    if (contains(tail, "PK\5\6")) return std::nullopt;
    return ForeignFile{"a ZIP archive that is cut short, as by a broken download", "Download or copy it again."};
  }
  for (const auto& [offset, bytes, file] : kSignatures) {
    if (head.substr(std::min(offset, head.size())).starts_with(bytes)) return file;
  }
  if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) return recognize_pickle(head);
  if (is_onnx(head)) return ForeignFile{"an ONNX model", kExportTheOriginal};
  if (is_html(head)) {
    return ForeignFile{"an HTML page, not a model",
                       "The download gave a web page. Use the file's raw link, and log in if it asks you to."};
  }
  return ForeignFile{"neither TorchScript nor a torch.export archive", kHowToExport};
}

ForeignFile recognize_pickle(std::string_view pickle) {
  if (contains(pickle, "_parameters") && contains(pickle, "_buffers")) {
    return {
        "a pickled model, which needs its Python classes",
        R"(Load it where they are, and save it as TorchScript: torch.jit.save(torch.jit.script(torch.load(path, weights_only=False)), "model.pt"))"};
  }
  if (contains(pickle, "_rebuild_tensor")) {
    return {"a state dict or a checkpoint, not an exported model", kWeightsAreNotEnough};
  }
  return {"a Python pickle, not an exported model", kHowToExport};
}

}  // namespace memcast
