// The ways to spread a Hugging Face model and its global batch over cards.
#pragma once

#include "search/plan/candidates.h"

namespace memcast {

/// Throws BadInput if the cards cannot share the batch.
Candidates layouts_of_model(const Job& job, std::int64_t cards, std::int64_t rows, std::int64_t tokens);

}  // namespace memcast
