"""Shortens the epochs of a DataLoader, once its batches repeat.

The batches that are left are first looked at on the host, for as long as that is quick. One that is larger than any
before is run, and so is the last.
"""

import collections
import itertools
import time
from collections.abc import Callable
from typing import Any

import torch

from memcast_hooks import recorder
from memcast_hooks.loaders import skipped_work, skips
from memcast_hooks.loaders.batch_history import LITTLE_GROWTH, History
from memcast_hooks.ranks import seats
from memcast_hooks.recorder import native
from memcast_shared.patching import around, for_the_job

# In the whole run. Batches of one shape so far are only looked at in case a rare one differs.
_SECONDS_TO_LOOK = {False: 6, True: 30}
_NOTHING = object()

_seconds_looked = 0.0


class _Epoch:
    def __init__(self, history: History, loader: Any) -> None:
        self.history = history
        self.is_indexed = not isinstance(loader.dataset, torch.utils.data.IterableDataset)
        self.counts: collections.deque[recorder.Counts] = collections.deque(maxlen=4)
        self.first = recorder.counts()
        self.length = for_the_job(lambda: _length_of(loader))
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
        if (count := iterator._num_yielded - before - 1) > 0:
            trains = recorder.counts().backward_passes > self.first.backward_passes
            skips.note_skip(history, count, has_looked=is_looking, trains=trains)
        return batch

    def _jump_to_last(self, iterator: Any) -> int:
        """How many batches that leaves out. A stream has no last batch to go to, so it ends."""
        if not self.is_indexed or self.length is None:
            self.is_over = True
            return max((self.length or 0) - iterator._num_yielded - 1, 1)
        batches, sampler, has_seen_last = iterator._index_sampler, iterator._sampler_iter, self.history.has_seen_last
        if has_seen_last and type(batches) is torch.utils.data.BatchSampler:  # Any indices will do, and are quicker.
            size = batches.batch_size if batches.drop_last else len(batches.sampler) % batches.batch_size or None  # type: ignore[arg-type]
            left = self.length - getattr(iterator, "_send_idx", iterator._num_yielded)
            following = for_the_job(lambda: [*itertools.islice(sampler, 1)])
            iterator._sampler_iter = iter([each[:size] for each in following])
            return max(left - 1, 0)
        self.history.has_seen_last = True
        rest = for_the_job(lambda: collections.deque(enumerate(itertools.islice(sampler, self.length)), maxlen=1))
        iterator._sampler_iter = iter([indices for _, indices in rest])
        return rest[0][0] if rest else 0


def _length_of(loader: Any) -> int | None:
    try:
        return len(loader if isinstance(loader.dataset, torch.utils.data.IterableDataset) else loader._index_sampler)
    except (TypeError, NotImplementedError):
        return None


def watch() -> None:
    loaders = "torch.utils.data.dataloader"

    @around(f"{loaders}:DataLoader.__init__")
    def make_loader(original: Callable[..., None], loader: Any, /, *args: Any, **kwargs: Any) -> None:
        original(loader, *args, **kwargs)
        skips.note_loader(loader.dataset)

    @around(f"{loaders}:_BaseDataLoaderIter.__init__", f"{loaders}:_BaseDataLoaderIter._reset")
    def begin_epoch(original: Callable[..., None], iterator: Any, loader: Any, *args: Any, **kwargs: Any) -> None:
        original(iterator, loader, *args, **kwargs)
        skips.note_reading(loader.dataset)
        iterator._memcast_epoch = _Epoch(vars(loader).setdefault("_memcast_history", History()), loader)

    @around(f"{loaders}:_BaseDataLoaderIter.__next__")
    def next_batch(original: Callable[[Any], object], iterator: Any) -> object:
        return iterator._memcast_epoch.next(iterator, lambda: original(iterator))
