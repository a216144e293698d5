#include "snapshot/error_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <regex>

#include "recording/stacks.h"
#include "report/text/summary.h"
#include "support/json.h"
#include "support/named.h"
#include "support/text.h"

namespace memcast {
namespace {

using enum MemoryError::Trouble;

constexpr std::size_t kLongestMessage = 2000;
constexpr Bytes kLargestRounding = 20 * kMiB;  // From a request to its segment.
constexpr Bytes kUsualContext = kGiB;          // With cuBLAS and cuDNN, on the largest cards.

/// On one line, without a terminal's colours, the frame of a boxed traceback, or the rank before each line.
std::string unwrapped(std::string_view text) {
  static const std::regex kDecoration(R"(\x1b\[[0-9;]{0,20}m|\[rank\d{1,6}\]:|│|\\n|\xc2\xa0|(^|\n)>)");
  static const std::regex kSpace(R"(\s{1,100})");
  const std::string plain = std::regex_replace(std::string(text), kDecoration, " ");
  return std::regex_replace(std::regex_replace(plain, kSpace, " "), kSpace, " ");
}

/// `pattern` has a `#` where the size stands.
std::optional<Bytes> size_in(const std::string& message, std::string pattern) {
  constexpr auto kUnits = std::to_array<Named<Bytes>>({{"bytes", 1}, {"KiB", kKiB}, {"MiB", kMiB}, {"GiB", kGiB}});
  pattern.replace(pattern.find('#'), 1, R"((\d{1,12}(?:\.\d{1,6})?) (bytes|KiB|MiB|GiB))");
  std::smatch match;
  if (!std::regex_search(message, match, std::regex(pattern))) return std::nullopt;
  const Bytes unit = std::ranges::find(kUnits, match.str(2), &Named<Bytes>::first)->second;
  return static_cast<Bytes>(std::min(to_number<double>(match.str(1)).value_or(0) * static_cast<double>(unit),
                                     static_cast<double>(kMostBytes)));
}

std::string last_line_of_user(std::string_view before) {
  static const std::regex kFrame(R"re(File "([^"]{1,400})", line (\d{1,9}))re");
  constexpr std::size_t kLongestTraceback = 50'000;
  const std::string traceback(before.substr(before.size() - std::min(before.size(), kLongestTraceback)));
  Stacks stacks;
  Stack stack;
  for (std::sregex_iterator match(traceback.begin(), traceback.end(), kFrame), end; match != end; ++match) {
    std::optional<Frame> frame = frame_at(match->str(1), to_number<int>(match->str(2)).value_or(0), "");
    if (!frame) continue;
    frame->caller = stack;
    stack = stacks.add(*frame);
  }
  return stack && !stacks.line_of(stack).empty()
             ? describe(SourceLines{stacks.line_of(stack), stacks.library_line_of(stack)})
             : "";
}

/// PyTorch reworded it in 2.1, where "capacity" lacked a letter.
MemoryError read_figures(const std::string& message) {
  const auto either = [&](const char* newer, const char* older) {
    const auto size = size_in(message, newer);
    return size ? size : size_in(message, older);
  };
  MemoryError error{.requested = size_in(message, "Tried to allocate #"),
                    .total = either("total capaci?ty of #", "# total capacity"),
                    .free = either("of which # is free", "# free;"),
                    .allocated = either("# is allocated by PyTorch", "# already allocated"),
                    .unused = either("# is reserved by PyTorch but unallocated", R"(# cached\))"),
                    .allowed = size_in(message, "# allowed;"),
                    .own = size_in(message, "this process has # memory")};
  if (const auto reserved = size_in(message, "# reserved in total"); reserved && error.allocated)
    error.unused = std::max<Bytes>(*reserved - *error.allocated, 0);
  if (contains(message, "Tried to allocate more than 1EB")) error.requested = kMostBytes;
  return error;
}

struct Diagnosis {
  std::string_view key;
  std::string headline;
  std::string fix;
};

/// For this request, which may not be the job's last.
std::string what_else_would_do(const MemoryError& error) {
  const Bytes missing = std::max(error.requested.value_or(0) - error.free.value_or(0), error.total.value_or(0) / 50);
  std::string text;
  if (const Bytes unused = error.unused.value_or(0); unused >= missing)
    text += fmt::format(" Expandable segments may just do, as {} is reserved and unused.", format_bytes(unused));
  if (error.outside_allocator() - kUsualContext >= missing) {
    text += fmt::format(" Other processes or libraries have {}, which would have been enough here.",
                        format_bytes(error.outside_allocator()));
  }
  return text;
}

Diagnosis diagnose(const MemoryError& error) {
  const auto size = [](std::optional<Bytes> bytes) { return format_bytes(bytes.value_or(0)); };
  switch (error.trouble()) {
    case kLargeRequest:
      return {"large_request", fmt::format("One tensor is too large: it would take {}", size(error.requested)),
              "Look at the shapes on the line that failed: a broadcast or an outer product may be far larger than "
              "you meant. Otherwise compute it in parts."};
    case kFragmentation:
      return {"fragmentation",
              fmt::format("Fragmentation: {} is reserved and unused, but in pieces too small for {}",
                          size(error.unused), size(error.requested)),
              "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."};
    case kOtherProcesses:
      return {"other_processes",
              fmt::format("Something else is using the card: {} is not this job's tensors or cache",
                          size(error.outside_allocator())),
              "Find the other processes with nvidia-smi. In a job with ranks, call torch.cuda.set_device first, and "
              "load checkpoints onto the CPU."};
    case kOutsidePyTorch:
      return {"outside_pytorch",
              fmt::format("This process has {} outside PyTorch's allocator", size(error.outside_allocator())),
              "NCCL, CUDA graphs and other frameworks take memory themselves. TensorFlow and JAX take most of a card "
              "unless they are told not to."};
    case kMemoryFraction:
      return {"memory_fraction", fmt::format("The card has room, but the process may use only {}", size(error.allowed)),
              "Raise the fraction of torch.cuda.set_per_process_memory_fraction."};
    case kHadRoom:
      return {"had_room",
              fmt::format("The card had room: {} was free, and the request was for {}", size(error.free),
                          size(error.requested)),
              "Another process may have held it for a moment, or a memory fraction is set. On Windows and WSL, the "
              "host's memory may be full."};
    case kOutsideAllocator:
      return {"outside_allocator", "CUDA or one of its libraries ran out of memory, and not PyTorch's allocator",
              "At the start of a job, another process has filled the card: see nvidia-smi. Later, PyTorch's cache has "
              "left too little: use less memory, or call torch.cuda.empty_cache() before that call."};
    case kUnknown:
      return {"unknown", "Cannot tell: the message lacks the card's figures", "Give all of it, if there is more."};
    default:
      return {"full",
              fmt::format("The card is full of this job's tensors: {} of {}", size(error.allocated), size(error.total)),
              "The job must keep less, or have a larger card." + what_else_would_do(error)};
  }
}

constexpr auto kFigures = std::to_array<Named<std::optional<Bytes> MemoryError::*>>({
    {"requested", &MemoryError::requested},
    {"total", &MemoryError::total},
    {"allowed", &MemoryError::allowed},
    {"allocated", &MemoryError::allocated},
    {"unused", &MemoryError::unused},
    {"free", &MemoryError::free},
});

}  // namespace

Bytes MemoryError::outside_allocator() const {
  if (!total || !free || !allocated) return 0;
  return std::max<Bytes>(*total - *free - *allocated - unused.value_or(0), 0);
}

MemoryError::Trouble MemoryError::trouble() const {
  if (!is_of_allocator) return kOutsideAllocator;
  if (requested > total.value_or(kMostBytes - 1)) return kLargeRequest;
  if (!requested || !total || !free || !allocated) return kUnknown;
  if (*free >= *requested + kLargestRounding) return allowed ? kMemoryFraction : kHadRoom;
  // Neither is the trouble unless it would have been enough. A little of each is always there.
  const auto is_telling = [&](Bytes bytes) { return bytes >= *requested - *free && bytes >= *total / 20; };
  const Bytes foreign = outside_allocator() - kUsualContext;
  if (is_telling(foreign) && foreign >= std::max(unused.value_or(0), *total / 10))
    return own && *own - *allocated - unused.value_or(0) > outside_allocator() / 2 ? kOutsidePyTorch : kOtherProcesses;
  if (is_telling(unused.value_or(0))) return kFragmentation;
  return *requested >= *total / 3 ? kLargeRequest : kFull;
}

std::optional<MemoryError> find_memory_error(std::string_view text) {
  std::optional<MemoryError> error;
  std::size_t at = 0;
  for (; !error && (at = text.find("Tried", at)) != std::string_view::npos; ++at) {
    if (!contains(text.substr(at, 100), "allocate")) continue;
    std::string message = unwrapped(text.substr(at, kLongestMessage));
    message.erase(std::min(message.find("Tried", 1), message.size()));  // The next rank's.
    if (message.starts_with("Tried to allocate")) error = read_figures(message);
  }
  for (const std::string_view words : {"CUDA error: out of memory", "_STATUS_ALLOC_FAILED", "cudaErrorMemoryAllocation",
                                       "CUDA_ERROR_OUT_OF_MEMORY", "'out of memory'"}) {
    if (error || !contains(text, words)) continue;
    at = text.find(words);
    error = {.is_of_allocator = false};
  }
  if (error) error->source = last_line_of_user(text.substr(0, at));
  return error;
}

std::string render_terminal(const MemoryError& error, Colour colour) {
  const auto [key, headline, fix] = diagnose(error);
  Verdict verdict{headline, error.trouble() == kUnknown ? Tone::kDoubtful : Tone::kBad, {fmt::format("Fix: {}", fix)}};
  if (!error.source.empty())
    verdict.details.insert(verdict.details.begin(), fmt::format("It failed at {}.", error.source));
  Table figures("<>");
  for (const auto& [name, figure] : kFigures) {
    if (const auto bytes = error.*figure) figures.add({std::string(name), format_bytes(*bytes)});
  }
  if (error.total && error.free && error.allocated)
    figures.add({"outside PyTorch", format_bytes(error.outside_allocator())});
  return render_terminal(verdict, colour) + section("As the message gives them", figures.render(), colour) +
         section("To see what takes the memory", "  memcast estimate --gpu CARD -- python train.py\n", colour);
}

std::string render_json(const MemoryError& error) {
  const auto [key, headline, fix] = diagnose(error);
  Json document{{"schema_version", 1}, {"kind", "out_of_memory"}, {"trouble", key}, {"text", headline},
                {"fix", fix},          {"source", error.source}};
  for (const auto& [name, figure] : kFigures)
    document[fmt::format("{}_bytes", name)] = JsonWriter::write(error.*figure);
  return format_json(document, 2);
}

}  // namespace memcast
