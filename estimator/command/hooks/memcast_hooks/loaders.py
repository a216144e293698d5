"""Shortens the epochs of a DataLoader, once its batches repeat.

The batches that are left are first looked at on the host, for as long as that is quick. One that is larger than any
before is run, and so is the last.
"""

import collections
import itertools
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch.utils.data import dataloader

from memcast_hooks import leaks, places, recorder, skipped_work
from memcast_hooks.batch_history import LITTLE_GROWTH, History
from memcast_hooks.patching import after_import, around
from memcast_hooks.places import Place
from memcast_hooks.ranks import seats
from memcast_hooks.recorder import Confidence, assume, native

# In the whole run. Batches of one shape so far are only looked at in case a rare one differs.
_SECONDS_TO_LOOK = {False: 6, True: 30}
_REMEDY = "--steps all runs them all"
_NOTHING = object()

_seconds_looked = 0.0
_shortened: set[frozenset[Place]] = set()
_unread: dict[int, str] = {}  # Where a loader of each dataset was made.
_read: set[int] = set()
_training_skips: list[int] = []  # The steps at which they were made.


class _Epoch:
    def __init__(self, history: History, loader: Any) -> None:
        self.history = history
        self.is_indexed = not isinstance(loader.dataset, torch.utils.data.IterableDataset)
        self.counts: collections.deque[recorder.Counts] = collections.deque(maxlen=4)
        self.first = recorder.counts()
        self.length = _length_of(loader)
        self.is_over = False

    def next(self, iterator: Any, fetch: Callable[[], object]) -> object:
        if self.is_over:
            raise StopIteration
        self.counts.append(recorder.counts())
        if iterator._num_yielded > 0 and self._may_skip(iterator):
            return self._skip(iterator, fetch)
        batch = fetch()
        self.history.is_record(batch, iterator._num_yielded == self.length)
        if self.history.shapes_vary:
            seats.note_varying_batches()
        return batch

    @property
    def _trains(self) -> bool:
        return self.counts[-1].backward_passes > self.first.backward_passes

    def _may_skip(self, iterator: Any) -> bool:
        history, left = self.history, (self.length or 1 << 30) - iterator._num_yielded
        history.note_work(self.counts)
        # A loop that uses no GPU is no repetition.
        if left < 2 or self.counts[-1].allocated_in_all == self.first.allocated_in_all:
            return False
        if not (history.kinds_of_work and native.memcast_may_skip(self._trains, False)):
            return False
        has_doubts = (
            history.growth * left > LITTLE_GROWTH
            or history.hides_its_sizes
            or skipped_work.doubts(skipped_work.innermost_loop())
        )
        return not has_doubts or native.memcast_may_skip(self._trains, True)

    def _skip(self, iterator: Any, fetch: Callable[[], object]) -> object:
        global _seconds_looked
        history, batch, before = self.history, _NOTHING, iterator._num_yielded
        is_looking = True
        try:
            while True:
                if is_looking and (
                    history.is_looked_through or _seconds_looked > _SECONDS_TO_LOOK[history.shapes_vary]
                ):
                    is_looking = False
                    before -= self._jump_to_last(iterator)
                started = time.monotonic()
                batch = fetch()
                is_record = history.is_record(batch, not is_looking or iterator._num_yielded == self.length)
                _seconds_looked += time.monotonic() - started
                if is_record or self.is_over:
                    break
        except StopIteration:
            history.is_looked_through |= is_looking
            self.is_over = True
            if batch is _NOTHING:
                raise
        self.counts.clear()
        self._note_skip(iterator._num_yielded - before - 1, is_looking)
        return batch

    def _jump_to_last(self, iterator: Any) -> int:
        """How many batches that leaves out. A stream has no last batch to go to, so it ends."""
        if not self.is_indexed or self.length is None:
            self.is_over = True
            return max((self.length or 0) - iterator._num_yielded - 1, 1)
        batches, has_seen_last = iterator._index_sampler, self.history.has_seen_last
        if has_seen_last and type(batches) is torch.utils.data.BatchSampler:  # Any indices will do, and are quicker.
            size = batches.batch_size if batches.drop_last else len(batches.sampler) % batches.batch_size or None  # type: ignore[arg-type]
            left = self.length - getattr(iterator, "_send_idx", iterator._num_yielded)
            iterator._sampler_iter = iter([each[:size] for each in itertools.islice(iterator._sampler_iter, 1)])
            return max(left - 1, 0)
        self.history.has_seen_last = True
        rest = collections.deque(enumerate(itertools.islice(iterator._sampler_iter, self.length)), maxlen=1)
        iterator._sampler_iter = iter([indices for _, indices in rest])
        return rest[0][0] if rest else 0

    def _note_skip(self, count: int, has_looked: bool) -> None:
        if count <= 0:
            return
        history = self.history
        if (now := recorder.counts()).backward_passes > self.first.backward_passes:
            _training_skips.append(now.steps)
        native.memcast_note_skip()
        _shortened.add(skipped_work.innermost_loop())
        is_allowed_for = history.allow_for_growth(count)
        recorder.write("skipped", count, history.growth, is_allowed_for)
        if not has_looked and not history.is_looked_through:
            recorder.fact("batches_unseen", 1)
        if history.growth:
            leaks.name_keepers()
        if history.hides_its_sizes or (history.shapes_vary and not has_looked and not history.is_looked_through):
            words = f"batches differ in size, and one that was skipped may be larger. {_REMEDY}"
            assume(Confidence.APPROXIMATE, words, places.here())
        elif history.shapes_vary:
            recorder.fact("batches_vary", 1)
            seats.note_varying_batches()


def _length_of(loader: Any) -> int | None:
    try:
        return len(loader if isinstance(loader.dataset, torch.utils.data.IterableDataset) else loader._index_sampler)
    except (TypeError, NotImplementedError):
        return None


def have_epochs_shown_all() -> bool:
    """Whether whole epochs have repeated, and the user's code has nothing in store for a later one, or for the end."""
    if len(_training_skips) < 3:
        return False
    is_in_epochs = recorder.counts().steps - _training_skips[-1] <= 2 * (_training_skips[-1] - _training_skips[-3])
    return is_in_epochs and not skipped_work.is_anything_left()


def state_what_was_skipped() -> None:
    for loop in _shortened:
        for place, words in skipped_work.doubts(loop):
            assume(Confidence.APPROXIMATE, f"{words}. {_REMEDY}", str(place))
    for source in (source for dataset, source in _unread.items() if _training_skips and dataset not in _read):
        assume(
            Confidence.APPROXIMATE,
            f"this DataLoader was never read, and may be in a step that was skipped. {_REMEDY}",
            source,
        )


def _evaluate_in_trainer(callbacks: ModuleType) -> None:
    """Hugging Face's Trainer would have evaluated in the steps that were skipped."""

    @around(callbacks.DefaultFlowCallback, "on_epoch_end")
    def on_epoch_end(original: Callable[..., Any], flow: object, args: Any, *rest: Any, **options: Any) -> Any:
        control = original(flow, args, *rest, **options)
        control.should_evaluate |= bool(_training_skips) and args.eval_strategy == "steps"
        return control


def _validate_in_lightning(loops: ModuleType) -> None:
    """Lightning validates after the batch of a certain number, which a shortened epoch does not reach."""
    done: set[int] = set()

    @around(loops._TrainingEpochLoop, "_should_check_val_fx")
    def should_check(original: Callable[..., bool], loop: Any, *rest: Any) -> bool:
        is_due = bool(_training_skips) and loop._should_check_val_epoch() and len(done) < 2
        if is_due:
            done.add(loop.total_batch_idx)
        return is_due or original(loop, *rest)


def watch() -> None:
    iterators = dataloader._BaseDataLoaderIter

    @around(dataloader.DataLoader, "__init__")
    def make_loader(original: Callable[..., None], loader: Any, /, *args: Any, **kwargs: Any) -> None:
        original(loader, *args, **kwargs)
        _unread.setdefault(id(loader.dataset), places.here())

    def begin_epoch(original: Callable[..., None], iterator: Any, loader: Any, *args: Any, **kwargs: Any) -> None:
        original(iterator, loader, *args, **kwargs)
        _read.add(id(loader.dataset))
        iterator._memcast_epoch = _Epoch(vars(loader).setdefault("_memcast_history", History()), loader)

    around(iterators, "__init__")(begin_epoch)
    around(iterators, "_reset")(begin_epoch)

    @around(iterators, "__next__")
    def next_batch(original: Callable[[Any], object], iterator: Any) -> object:
        return iterator._memcast_epoch.next(iterator, lambda: original(iterator))

    after_import("transformers.trainer_callback", _evaluate_in_trainer)
    for package in ("lightning.pytorch", "pytorch_lightning"):
        after_import(f"{package}.loops.training_epoch_loop", _validate_in_lightning)
