// Tells what a file is from its first and last bytes. It needs no LibTorch.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace memcast {

/// A file that memcast cannot use: what it is, and what to do.
struct ForeignFile {
  std::string_view what_it_is;
  std::string_view next_step;
};

/// A ZIP archive's closing record, with the longest comment, lies within this many bytes of its end.
inline constexpr std::size_t kSignatureBytes = 66'000;

inline constexpr std::string_view kStrippedMagic = "memcast stripped model\n";

inline constexpr std::string_view kGitLfsMagic = "version https://git-lfs";
inline constexpr std::string_view kHowToExport =
    R"(Save the model as TorchScript: torch.jit.save(torch.jit.script(model), "model.pt"). Or use torch.export.save.)";

/// Nothing for a whole ZIP archive or a stripped model, which need a closer look.
std::optional<ForeignFile> recognize_foreign(std::string_view head, std::string_view tail);

/// What torch.save or pickle wrote.
ForeignFile recognize_pickle(std::string_view pickle);

}  // namespace memcast
