// A server always fills its share of the card, so its report speaks of tokens and requests.
#pragma once

#include "report/text/summary.h"

namespace memcast {

/// `401,232`, as vLLM prints it.
std::string format_tokens(std::int64_t count);

std::string describe_refusal(const Serving& serving);
Verdict serving_verdict(const Serving& serving, const Profile& profile);
Table parts_table(const Serving& serving, const Setup& setup);

}  // namespace memcast
