#include "search/script_advice.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/findings/findings.h"
#include "search/remedies.h"
#include "search/worst_case.h"
#include "support/activity.h"
#include "support/shares.h"

namespace memcast {
namespace {

constexpr Bytes kLeastShare = 10;  // What is less than a tenth of the peak gets no suggestion.

/// memcast knows no prices. A card with less memory, or else an older one, mostly costs less.
std::optional<std::string> cheapest_card(const Source& source, Job job, const Profile& as_given) {
  std::vector<Card> cards = usual_cards();
  std::ranges::stable_sort(cards, {},
                           [](const Card& card) { return std::pair(card.total / (4 * kGiB), card.capability); });
  job.usable_memory.reset();
  for (const Card& card : cards) {
    if (as_given.peak.least_allocated() > card.total) continue;
    const Activity activity("Trying " + card.key);
    job.card = card;
    try {
      if (const Profile there = worst_profile(source, job); there.fits() && has_dtypes_for(card, there))
        return card.key;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the script does not run on that card.
    }
  }
  return std::nullopt;
}

std::vector<std::string> suggestions_for(const Profile& profile) {
  std::vector<std::string> suggestions;
  for (const Finding& finding : profile.findings) {
    if (finding.cause == Cause::kCategory) continue;
    suggestions.push_back(fmt::format("{}{}: {} {}", format_bytes(finding.bytes),
                                      finding.source.empty() ? "" : " at " + finding.source, finding.text,
                                      finding.fix));
  }
  if (profile.growth_per_step > 0 && suggestions.empty()) {
    suggestions.push_back(fmt::format("Each step keeps {} more: detach what is kept, or move it to the CPU",
                                      format_bytes(profile.growth_per_step)));
  }
  Profile rest{.alive_at_peak = profile.alive_at_peak};
  std::erase_if(rest.alive_at_peak, [](const LiveTensor& tensor) { return tensor.cause.has_value(); });
  for (const auto& [category, bytes] : peak_by_category(rest)) {
    const std::string_view remedy = remedy_for(category, profile.peak.place.phase);
    if (remedy.empty() || bytes < profile.peak.allocated / kLeastShare) continue;
    suggestions.push_back(fmt::format("{} of the peak is {}: {}", format_share(bytes, profile.peak.allocated),
                                      name_of(category), remedy));
  }
  return suggestions;
}

}  // namespace

void add_advice_for_script(AdviceReport& report, const Source& source, const Job& job) {
  const Profile as_given = worst_profile(source, job);
  if (as_given.serving) {
    throw BadInput("advise is not for a server, which always fills its share of the card",
                   "`memcast fit --requests N` finds its longest length or its fewest cards.");
  }
  report.suggestions = suggestions_for(as_given);
  if (const Bytes bytes = largest_workspace_for_layout(*worst_recording(source, job));
      bytes >= as_given.peak.allocated / kLeastShare) {
    report.suggestions.push_back(
        fmt::format("cuDNN takes up to {} to copy a convolution's data: give the model and its inputs "
                    "memory_format=torch.channels_last",
                    format_bytes(bytes)));
  }
  report.cheapest_card = cheapest_card(source, job, as_given);
}

}  // namespace memcast
