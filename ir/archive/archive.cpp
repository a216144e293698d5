#include "ir/archive/archive.h"

#include <boost/crc.hpp>
#include <caffe2/serialize/inline_container.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <system_error>

#include "ir/archive/file_signature.h"

namespace memcast {
namespace {

namespace fs = std::filesystem;
using caffe2::serialize::PyTorchStreamReader;

[[noreturn]] void refuse(const fs::path& file, const ForeignFile& foreign) {
  throw BadInput(fmt::format("{} is {}", file.string(), foreign.what_it_is), std::string(foreign.next_step));
}

[[noreturn]] void cannot_open(const fs::path& file, const std::error_code& reason) {
  throw BadInput(fmt::format("cannot open {}: {}", file.string(), reason.message()),
                 "Give the path of a model file that you may read.");
}

void require_regular_file(const fs::path& file) {
  std::error_code error;
  const fs::file_status status = fs::status(file, error);
  if (error) cannot_open(file, error);
  if (fs::is_directory(status)) refuse(file, {"a folder, not a model file", kHowToExport});
  if (!fs::is_regular_file(status)) {
    refuse(file, {"a pipe or a device, not a model file", "Save it to a file first."});
  }
}

void require_model(const fs::path& file, PyTorchStreamReader& zip) {
  if (zip.hasRecord("model.json")) {
    refuse(file, {"TorchScript from PyTorch 1.2 or before, which LibTorch no longer reads",
                  "Load it and save it again in PyTorch 1.13."});
  }
  if (zip.hasRecord("constants.pkl") || zip.hasRecord("archive_format")) return;
  const auto [pickle, bytes] = zip.getRecord("data.pkl");
  refuse(file, recognize_pickle({static_cast<const char*>(pickle.get()), bytes}));
}

[[noreturn]] void refuse_damaged(const fs::path& file, const std::string& sign) {
  throw BadInput(fmt::format("{} is damaged: {}", file.string(), sign), "Download, copy or save it again.");
}

bool is_large_tensor(const Archive::Record& record) { return record.is_tensor() && record.bytes > kLargestReadTensor; }

/// What users and other tools put beside a model, and its example inputs.
bool is_never_read(std::string_view name) {
  return name.starts_with("extra/") || name.starts_with("data/sample_inputs/") || name.starts_with("data/aotinductor/");
}

}  // namespace

bool Archive::Record::is_tensor() const {
  return !name.ends_with(".json") && !name.ends_with('/') &&
         (is_constant() || name.starts_with("data/") || name.starts_with("traced_inputs/"));
}

std::shared_ptr<Archive> Archive::open(const fs::path& file, const Limits& limits) {
  require_regular_file(file);
  auto archive = std::make_shared<Archive>(file);
  archive->descriptor_ = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (archive->descriptor_ < 0) cannot_open(file, {errno, std::generic_category()});
  const std::size_t size = archive->size_ = fs::file_size(file);

  const std::string head = archive->read_text(0, kSignatureBytes);
  const std::string tail = archive->read_text(size - std::min(size, kSignatureBytes), kSignatureBytes);
  if (const auto foreign = recognize_foreign(head, tail)) refuse(file, *foreign);
  if (head.starts_with(kStrippedMagic)) {
    return open(file, parse_sparse_file(archive->read_text(0, size), file.string()), limits);
  }
  archive->read_directory(limits);
  return archive;
}

std::shared_ptr<Archive> Archive::open(const fs::path& file, SparseFile stripped, const Limits& limits) {
  auto archive = std::make_shared<Archive>(file);
  archive->size_ = stripped.size;
  archive->stripped_ = std::move(stripped);
  archive->read_directory(limits);
  return archive;
}

Archive::~Archive() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Archive::read_directory(const Limits& limits) try {
  PyTorchStreamReader zip(shared_from_this());
  const ReadBytes read_bytes = [this](std::uint64_t offset, std::size_t most) { return read_text(offset, most); };
  const std::optional<ZipDirectory> directory = read_zip_directory(size_, read_bytes);
  if (!directory) refuse_damaged(file_, "its list of records cannot be read");
  double inflation = -static_cast<double>(size_);
  for (const auto& [whole_name, entry] : *directory) {
    const std::string name = whole_name.substr(whole_name.find('/') + 1);
    if (read_local_name(zip.getRecordHeaderOffset(name), read_bytes) != whole_name) {
      refuse_damaged(file_, fmt::format("the record {} is not where it is listed", name));
    }
    records_.push_back({name, zip.getRecordOffset(name), zip.getRecordSize(name), entry});
    inflation += static_cast<double>(records_.back().bytes);
  }
  if (inflation > static_cast<double>(limits.inflation)) {
    throw limits.breach(&Limits::inflation, fmt::format("{} inflates by more than", file_.string()));
  }
  require_model(file_, zip);
  is_exported_ = !zip.hasRecord("constants.pkl");
  for (const Record& record : records_) {
    if (!is_large_tensor(record)) verify(record, zip);
  }
} catch (const c10::Error& error) {
  if (error.msg().find("maximum supported version") != std::string::npos) {
    refuse(file_, {"from a newer PyTorch than this memcast reads",
                   "Use a newer memcast, or export it with an older PyTorch."});
  }
  refuse(file_, {"a ZIP archive that is damaged or not PyTorch's",
                 "If it holds a model, unpack it. Otherwise download or save it again."});
}

void Archive::verify_weights() {
  PyTorchStreamReader zip(shared_from_this());
  for (const Record& record : records_) {
    if (is_large_tensor(record)) verify(record, zip);
  }
}

// LibTorch's reader is built not to.
void Archive::verify(const Record& record, PyTorchStreamReader& zip) const {
  const bool is_cut_out = stripped_ && record.is_tensor() && stripped_->has_hole_at(record.offset);
  if (record.entry.checksum == 0 || is_cut_out || is_never_read(record.name)) return;
  boost::crc_32_type checksum;
  try {
    const auto [bytes, count] = zip.getRecord(record.name);
    checksum.process_bytes(bytes.get(), count);
  } catch (const c10::Error&) {
    refuse_damaged(file_, fmt::format("the record {} cannot be unpacked", record.name));
  }
  if (checksum.checksum() != record.entry.checksum) {
    refuse_damaged(file_, fmt::format("the record {} does not match its checksum", record.name));
  }
}

std::size_t Archive::read(std::uint64_t offset, void* to, std::size_t bytes, const char* /*what*/) const {
  const std::span buffer(static_cast<char*>(to),
                         std::min<std::uint64_t>(bytes, size_ - std::min<std::uint64_t>(offset, size_)));
  if (stripped_) {
    std::ranges::fill(buffer, 0);
    stripped_->copy_extents(offset, buffer);
    return buffer.size();
  }
  std::size_t done = 0;
  while (done < buffer.size()) {  // One call reads at most 2 GiB.
    const ssize_t count = pread(descriptor_, &buffer[done], buffer.size() - done, static_cast<off_t>(offset + done));
    if (count <= 0) break;
    done += static_cast<std::size_t>(count);
  }
  return done;
}

// TorchScript merges graph constants that compare equal, so a frozen model's weights cannot all be zeros. The file's
// pages around the record are read only as far as the first difference. A stripped model has a stamp in each constant.
bool Archive::disguise(const Record& record, void* pages) const {
  if (stripped_) {
    stripped_->copy_extents(record.offset, {static_cast<char*>(pages), record.bytes});
    return true;
  }
  const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  const auto start = static_cast<off_t>(record.offset / page * page);
  return mmap(pages, record.bytes, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor_, start) != MAP_FAILED;
}

std::string Archive::read_text(std::uint64_t offset, std::size_t most) const {
  std::string text(most, '\0');
  text.resize(read(offset, text.data(), most, ""));
  return text;
}

}  // namespace memcast
