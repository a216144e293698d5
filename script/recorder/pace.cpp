#include "script/recorder/pace.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace memcast {
namespace {

constexpr int kLeastRepeats = 3;
constexpr int kMostRises = 8;  // A leak would be news for ever.

// How many operators may repeat. Counting them keeps a run the same on any machine, and lets a short job run whole.
constexpr std::int64_t kBeforeSkipping = 20'000;
constexpr std::int64_t kBeforeSkippingPatiently = 100'000;
constexpr std::int64_t kBeforeStopping = 200'000;
constexpr std::int64_t kBeforeStoppingEpochs = 500'000;

// A job that is mostly on the CPU has few operators, so there its time counts.
constexpr double kFewestOperatorsASecond = 5'000;
constexpr double kMostSeconds = 25;

std::uint64_t mixed(std::uint64_t hash, std::int64_t number) {
  return (std::rotl(hash, 23) ^ static_cast<std::uint64_t>(number)) * 0x9e3779b97f4a7c15;
}

}  // namespace

void Pace::on_operator(std::int64_t name) {
  ++now_.operators;
  names_.insert(name);
}

void Pace::on_allocation(Bytes bytes, Bytes live) {
  allocated_ += bytes;
  sizes_ = mixed(sizes_, bytes);
  if (live > most_live_) std::tie(most_live_, has_raised_peak_) = std::pair(live, true);
}

void Pace::on_reserved(Bytes reserved) {
  if (reserved > most_reserved_) std::tie(most_reserved_, has_reserved_more_) = std::pair(reserved, true);
}

void Pace::end(Piece piece) {
  ++now_.pieces;
  now_.backward_passes += piece == Piece::kBackward ? 1 : 0;
  now_.steps += piece == Piece::kStep ? 1 : 0;
  now_.time = Clock::now();

  const auto count = static_cast<std::uint64_t>(now_.operators - piece_start_.operators);
  std::uint64_t kind = mixed(std::bit_width(count), static_cast<int>(piece));
  for (const std::int64_t name : std::exchange(names_, {})) kind = mixed(kind, name);
  const bool is_new_kind = seen_kinds_.insert(kind).second;
  const bool has_new_sizes = seen_sizes_.insert(std::exchange(sizes_, 0)).second;
  if (is_new_kind) rises_left_ = kMostRises;
  if (is_new_kind || (has_reserved_more_ && rises_left_-- > 0)) news_ = growth_ = now_;
  if (has_raised_peak_ && has_new_sizes && now_.steps == growth_.steps) growth_ = now_;
  has_raised_peak_ = has_reserved_more_ = false;
  piece_start_ = now_;
}

bool Pace::repeats_since(const Moment& moment, bool trains, std::int64_t operators) const {
  const std::int64_t repeats = trains && has_optimizer_ ? now_.steps - moment.steps : now_.pieces - moment.pieces;
  const std::chrono::duration<double> time = now_.time - moment.time;
  return repeats >= kLeastRepeats &&
         (now_.operators - moment.operators >= operators ||
          time.count() >= std::min(static_cast<double>(operators) / kFewestOperatorsASecond, kMostSeconds));
}

bool Pace::may_skip(bool trains, bool is_patient) const {
  if (most_steps_ < 0 || (most_steps_ > 0 && trains && has_optimizer_)) return false;
  return repeats_since(news_, trains, is_patient ? kBeforeSkippingPatiently : kBeforeSkipping);
}

bool Pace::has_repeated_enough() const {
  if (most_steps_ < 0 || (most_steps_ > 0 && has_optimizer_)) return false;
  return repeats_since(growth_, now_.backward_passes > growth_.backward_passes,
                       has_skipped_ ? kBeforeStoppingEpochs : kBeforeStopping);
}

}  // namespace memcast
