"""What has been skipped, and what the estimate assumes for it."""

from memcast_hooks import leaks, places, recorder
from memcast_hooks.loaders import skipped_work
from memcast_hooks.loaders.batch_history import History
from memcast_hooks.places import Place
from memcast_hooks.ranks import seats
from memcast_hooks.recorder import assume, native
from memcast_shared.enums import Confidence

_shortened: set[frozenset[Place]] = set()
_unread: dict[int, str] = {}  # Where a loader of each dataset was made.
_read: set[int] = set()
_training_skips: list[int] = []  # The steps at which they were made.


def _doubt(words: str, source: str) -> None:
    assume(Confidence.APPROXIMATE, f"{words}. --steps all runs them all", source)


def note_loader(dataset: object) -> None:
    _unread.setdefault(id(dataset), places.here())


def note_reading(dataset: object) -> None:
    _read.add(id(dataset))


def note_skip(history: History, count: int, *, has_looked: bool, trains: bool) -> None:
    if trains:
        _training_skips.append(recorder.counts().steps)
    native.memcast_note_skip()
    _shortened.add(skipped_work.innermost_loop())
    is_allowed_for = history.allow_for_growth(count)
    recorder.write("skipped", count, history.growth, is_allowed_for)
    are_some_unseen = not has_looked and not history.is_looked_through
    if are_some_unseen:
        recorder.fact("batches_unseen", 1)
    if history.growth:
        leaks.name_keepers()
    if history.hides_its_sizes or (history.shapes_vary and are_some_unseen):
        _doubt("batches differ in size, and one that was skipped may be larger", places.here())
    elif history.shapes_vary:
        recorder.fact("batches_vary", 1)
        seats.note_varying_batches()


def has_skipped_training() -> bool:
    return bool(_training_skips)


def have_epochs_shown_all() -> bool:
    """Whether whole epochs have repeated, and the user's code has nothing in store for a later one, or for the end."""
    if len(_training_skips) < 3:
        return False
    is_in_epochs = recorder.counts().steps - _training_skips[-1] <= 2 * (_training_skips[-1] - _training_skips[-3])
    return is_in_epochs and not skipped_work.is_anything_left()


def state_all() -> None:
    for loop in _shortened:
        for place, words in skipped_work.doubts(loop):
            _doubt(words, str(place))
    for source in (source for dataset, source in _unread.items() if _training_skips and dataset not in _read):
        _doubt("this DataLoader was never read, and may be in a step that was skipped", source)
