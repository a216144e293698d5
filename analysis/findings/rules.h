// Each rule looks for one cause among the tensors that no earlier one has taken. It has none if it finds nothing.
#pragma once

#include "analysis/findings/evidence.h"

namespace memcast::findings {

// leftovers.cpp: what the job holds and has no use for.
Lead loaded_checkpoint(const Evidence& evidence);
Lead kept_by_exception(const Evidence& evidence);
Lead garbage(const Evidence& evidence);
Lead graph_without_backward(const Evidence& evidence);

// kept_results.cpp: what grows from turn to turn.
Lead kept_results(const Evidence& evidence);
Lead kv_cache(const Evidence& evidence);

// weights.cpp: what is as large as the model.
Lead earlier_models(const Evidence& evidence);
Lead copy_of_weights(const Evidence& evidence);
Lead optimizer_temporaries(const Evidence& evidence);

// large_tensors.cpp: single operators that make far more than the rest.
Lead attention_scores(const Evidence& evidence);
Lead logits(const Evidence& evidence);
Lead unusual_batch(const Evidence& evidence);
Lead large_result(const Evidence& evidence);

}  // namespace memcast::findings
