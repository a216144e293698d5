"""What the batches of one DataLoader have shown: their sizes, and the memory that each leaves."""

import collections
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import torch

from memcast_hooks import models, places, recorder
from memcast_hooks.recorder import assume
from memcast_shared.enums import Confidence

LITTLE_GROWTH = 32 << 20
_MOST_RECORDS_OF_VALUES = 20  # The numbers of samples would set one in every batch.


def _extents(batch: object, depth: int = 4) -> Iterator[tuple[tuple[int, int], int]]:
    """Each size in a batch, with a key for its kind."""
    if hasattr(batch, "shape") and isinstance(batch.shape, tuple):
        yield (0, 0), math.prod(batch.shape)
        yield from (((len(batch.shape), axis), size) for axis, size in enumerate(batch.shape))
    elif isinstance(batch, str):
        yield (-1, 0), len(batch) if " " in batch else 0  # A text that is still to be tokenized, and no file's name.
    elif depth > 0:
        parts = batch.values() if isinstance(batch, Mapping) else getattr(batch, "__dict__", {}).values()
        for part in batch if isinstance(batch, list | tuple) else parts:
            yield from _extents(part, depth - 1)


@dataclass
class History:
    largest: dict[tuple[int, int], int] = field(default_factory=dict)
    shapes_vary: bool = False
    is_looked_through: bool = False
    has_seen_last: bool = False
    longest: list[int] = field(default_factory=list)
    records_of_values: int = 0
    growth: int = 0
    stand_in: torch.Tensor | None = None
    live_at_skip: int = 0
    kinds_of_work: set[int] = field(default_factory=set)

    def is_record(self, batch: object, is_last: bool) -> bool:
        sizes: dict[tuple[int, int], int] = collections.Counter()
        for key, size in _extents(batch):
            sizes[key] = sizes[key] + size if key == (0, 0) else max(sizes[key], size)
        is_record = any(size > self.largest.get(key, 0) for key, size in sizes.items())
        self.shapes_vary |= bool(self.largest) and sizes != self.largest and (is_record or not is_last)
        self.largest |= {key: max(size, self.largest.get(key, 0)) for key, size in sizes.items()}
        return self._has_longest_item(batch) or is_record

    def _has_longest_item(self, batch: object) -> bool:
        """A script may cut a padded batch to the largest of its lengths, or to the fullest row of its mask."""
        on_host = (each for each in models.tensors_in(batch) if each.is_cpu and each.layout == torch.strided)
        discrete = (each for each in on_host if each.dtype in (torch.int64, torch.int32, torch.bool) and each.numel())
        longest = [
            int((each if each.dim() == 1 else each.count_nonzero(1)).max()) for each in discrete if each.dim() in (1, 2)
        ]
        pairs = list(itertools.zip_longest(longest, self.longest, fillvalue=0))
        self.longest = [max(pair) for pair in pairs]
        is_record = any(now > before for now, before in pairs)
        self.records_of_values += is_record
        return is_record and self.records_of_values <= _MOST_RECORDS_OF_VALUES

    def allow_for_growth(self, batches: int) -> bool:
        """Takes the little that the skipped batches would have kept, as a list of losses does. Whether it could."""
        live = recorder.counts().live_storages
        kept = self.growth * batches + (
            self.stand_in.nbytes if self.stand_in is not None and live > self.live_at_skip else 0
        )
        if not 0 < kept <= LITTLE_GROWTH:
            return False
        if self.stand_in is None or kept > self.stand_in.nbytes:
            self.stand_in = None
            self.stand_in = torch.empty(kept, dtype=torch.uint8, device="cuda")
        self.live_at_skip = recorder.counts().live_storages
        assume(
            Confidence.UPPER_BOUND,
            "each batch keeps a little memory, which is counted for the skipped ones too",
            places.here(),
        )
        return True

    def note_work(self, counts: collections.deque[recorder.Counts]) -> None:
        if len(counts) != counts.maxlen:
            return
        *_, before, last = counts
        self.kinds_of_work.add(round(50 * math.log1p(last.allocated_in_all - before.allocated_in_all)))
        self.growth = recorder.leak_of_batches(counts, have_one_shape=not self.shapes_vary)

    @property
    def hides_its_sizes(self) -> bool:
        """Batches of one shape take different memory: by 2%, and in more ways than accumulation and logging explain."""
        return not self.shapes_vary and len(self.kinds_of_work) > 4
