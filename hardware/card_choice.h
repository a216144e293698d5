// What `--gpu` takes. docs/reference/cards.md has the forms.
#pragma once

#include "hardware/cards.h"

namespace memcast {

/// A known card's name, `local` for this machine's, or `capability=8.6,multiprocessors=68,memory=9.6GiB`. Throws
/// BadInput.
Card choose_card(std::string_view text);

}  // namespace memcast
