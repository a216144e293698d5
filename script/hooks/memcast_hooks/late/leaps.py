"""Decides when a run of a loop or a loader may leap, and how far. It goes by counts alone, so every machine agrees."""

import collections
import itertools
import math
import os
import weakref
from typing import NamedTuple

from memcast_hooks import forcing, orders, places, recorder
from memcast_hooks.keepers import census
from memcast_hooks.late import clock, iterators, schedule
from memcast_hooks.late.clock import Moment
from memcast_hooks.late.repetition import LITTLE_GROWTH, Repetition, all_kinds
from memcast_shared.enums import Confidence

# Work is counted as in pace.h. A job with no more than this left to repeat runs whole, which takes seconds.
_WORK_OF_SHORT_JOB = 200_000
_WORK_OF_PATIENCE = 100_000  # Where there are signs that turns differ.
_WORK_WORTH_SKIPPING = 20_000  # Of an inner loop that makes no step.
_LEAST_REPEATS = 3
_TURNS_BEFORE_FIRST_LEAP = 8  # The tests of counts must show their strides.
_MOST_PASSES_OF_A_STEP = 64  # After so many, the optimizer's step counts as late work.

has_optimizer = False
_spans: "weakref.WeakSet[Span]" = weakref.WeakSet()
_live_when_periodic_work_ran: int | None = None


class _Turn(NamedTuple):
    number: int
    tick: int
    counts: recorder.Counts
    kinds_in_all: int


class Span:
    """One run of a loop, or one epoch of a loader."""

    def __init__(self, repetition: Repetition, head: tuple[int, int] | None = None) -> None:
        self.repetition, self.head = repetition, head
        self.left: int | None = None  # With the turn that is about to begin.
        self.behind = 0.0  # The turns that time has leapt over, and that it has still to skip.
        self._turns, self._began = 0, clock.ticks
        self._first: _Turn | None = None
        self._latest: collections.deque[_Turn] = collections.deque(maxlen=4)
        self._after_steps: list[_Turn] = []  # The first and the last turn that followed an optimizer's step.
        self._timing, self._leapt_at = clock.Pace(), 0
        self._is_to_wait = bool(orders.given("later"))
        self._unlike_turns = self._turns_leapt = 0
        _spans.add(self)

    def begin_turn(self, left: int | None) -> bool:
        """Whether work was done since the last."""
        self.left, self._turns = left, self._turns + 1
        if clock.ticks == (self._latest[-1].tick if self._latest else self._began):
            return False
        turn = _Turn(self._turns, clock.ticks, recorder.counts(), len(all_kinds))
        self._timing.note(self._turns - (self._latest[-1].number if self._latest else 0))
        if self._latest and turn.counts.steps > self._latest[-1].counts.steps:
            self._after_steps = [*self._after_steps[:1], turn]
        self._first = self._first or turn
        self._latest.append(turn)
        if len(self._latest) == self._latest.maxlen and self._latest[0].tick > self._leapt_at:
            self.repetition.note_live_memory([each.counts for each in self._latest])
        if len(self._latest) > 2 and left != 0:
            self._note_work(self._latest[-2], turn)
        return True

    def _note_work(self, before: _Turn, after: _Turn) -> None:
        if self._has_loops_within:
            self._unlike_turns += after.kinds_in_all > before.kinds_in_all and forcing.latest_tick < before.tick
            return
        is_plain = round((after.tick - before.tick) / (after.number - before.number), 3) <= math.ceil(self._pace.pieces)
        has_stand_in = self.repetition.growth and before.tick == self._leapt_at
        if is_plain and not has_stand_in and after.counts.news == before.counts.news:
            self.repetition.note_plain_turn(after.counts.allocated_in_all - before.counts.allocated_in_all)

    def _since_first(self, count: str) -> int:
        return getattr(self._latest[-1].counts, count) - getattr(self._first.counts, count) if self._first else 0

    def _in_each_turn(self, count: str) -> float:
        return self._since_first(count) / max(self._latest[-1].number - (self._first or self._latest[-1]).number, 1)

    @property
    def _pace(self) -> Moment:
        return self._timing.usual

    @property
    def _trains(self) -> bool:
        return self._pace.backward_passes > 0

    @property
    def _axis(self) -> int:
        return 0 if self._trains else 1

    @property
    def _steps_in_turn(self) -> float:
        if len(self._after_steps) < 2:
            return 0
        first, last = (each.counts for each in self._after_steps)
        passes = last.backward_passes - first.backward_passes
        return (
            (last.steps - first.steps) / passes * self._pace.backward_passes if passes else self._in_each_turn("steps")
        )

    @property
    def _has_loops_within(self) -> bool:
        return self._in_each_turn("steps") > _LEAST_REPEATS or self._pace.pieces > 2 * _MOST_PASSES_OF_A_STEP

    def _peers(self) -> list["Span"]:
        """Those that turn in step with it, as a loop does with the loader that feeds it."""
        before = self._latest[-2].tick
        others = (each for each in _spans if each is not self and each._first and len(each._latest) > 1)
        return [each for each in others if each._began < before <= each._latest[-1].tick and each.left != 0]

    def _is_led_by(self, peer: "Span") -> bool:
        """A loader leads, as it can look at what it skips, unless a loop goes through it again and again."""
        if peer.head is None:
            return self.head is not None and peer._began <= (self._first or self._latest[0]).tick
        return self.head is not None and self.left is None and peer.left is not None

    def _has_settled(self) -> bool:
        if (
            len(self._latest) < 4
            or not self._pace.pieces
            or self._latest[-2].counts.news != self._latest[-1].counts.news
        ):
            return False
        counts, least = self._latest[-1].counts, 4 if clock.has_leapt else _TURNS_BEFORE_FIRST_LEAP
        if self._turns < (4 if self._has_loops_within else least):
            return False
        if not (self._trains and (has_optimizer or counts.steps)):
            return counts.quiet_pieces >= _LEAST_REPEATS
        if int(os.environ["MEMCAST_STEPS"]) > 0:
            return False
        has_stepped = min(counts.quiet_steps, self._since_first("steps")) >= _LEAST_REPEATS
        return has_stepped or min(counts.quiet_pieces, self._since_first("backward_passes")) >= _MOST_PASSES_OF_A_STEP

    def _builds_something(self) -> bool:
        """As generating a text or unrolling a recurrence does. Its last turn needs all before it."""
        totals = [each.counts.allocated_in_all for each in self._latest]
        taken = [after - before for before, after in itertools.pairwise(totals)]
        takes_ever_more = all(before < after for before, after in itertools.pairwise(taken))
        if takes_ever_more and not self.repetition.shapes_vary and not self._has_loops_within:
            return True
        return self.head is not None and self.repetition.growth > 0 and not self._since_first("steps")

    def _is_worth_it(self, to_end: float, peers: list["Span"]) -> bool:
        work, quiet = self._in_each_turn("work"), self._latest[-1].counts.quiet_work
        has_doubts = self.repetition.growth * to_end > LITTLE_GROWTH or self._hides_its_sizes
        if self._has_loops_within:
            has_doubts = has_doubts or self._latest[-1].kinds_in_all > self._latest[-2].kinds_in_all
        else:
            has_doubts = has_doubts or self.repetition.is_showing_new_kinds
        if has_doubts and quiet < _WORK_OF_PATIENCE:
            return False
        if not self._since_first("steps") and to_end * work < _WORK_WORTH_SKIPPING:
            return False
        if clock.has_leapt and math.isfinite(to_end):
            return True
        in_step, turns = {each.head for each in (self, *peers)}, to_end if math.isfinite(to_end) else 0
        for head, frame in iterators.running():
            if not head.is_for:
                to_limit = schedule.time_to_last_limit(self._axis, self._latest[0].tick) / self._pace[self._axis]
                turns = max(turns, to_limit)
            elif head.key not in in_step and math.isfinite(to_end):
                turns += (turns + self._turns) * (head.turns_left(frame) or 0)
        return (clock.has_leapt and turns > 0) or quiet + turns * work > _WORK_OF_SHORT_JOB

    @property
    def _hides_its_sizes(self) -> bool:
        return self._unlike_turns > 1 if self._has_loops_within else self.repetition.hides_its_sizes

    @property
    def _counts_that_move(self) -> tuple[int, int, int]:
        """For the schedule. A count that an inner loop starts anew in each turn is left out."""
        first = self._first or self._latest[0]
        return self._axis, first.tick, first.tick if self._has_loops_within else clock.ticks

    def turns_to_leap(self) -> float:
        """Infinite if it has no known end, and no test waits for a later turn."""
        if not self._has_settled() or forcing.is_fresh() or self._builds_something():
            return 0
        peers, axis = self._peers(), self._axis
        if any(map(self._is_led_by, peers)):
            return 0
        ending = [each for each in (self, *peers) if each.left is not None and (each.head or not self.head)]
        times = [((each.left or 0) - each.behind - 1) * each._pace[axis] for each in ending if each._pace[axis] > 0]
        to_end = min(times, default=math.inf) / self._pace[axis]
        if to_end < 1 or not self._is_worth_it(to_end, peers):
            return 0
        if self._is_to_wait:
            self._is_to_wait = False
            return 0
        self._repeat_periodic_work_if_more_is_kept()
        if self.repetition.has_changed():  # The next time may change it again, as in a curriculum.
            schedule.repeat_periodic_work(turned_after=self.repetition.leapt_at - 1)
        to_test = schedule.time_to_next_turn(*self._counts_that_move) / self._pace[axis]
        if to_end <= to_test:
            return to_end if math.isinf(to_end) else math.floor(to_end + 1e-6)
        turns_in_step = max(round(1 / (self._steps_in_turn or 1)), 1)  # Accumulation stays in phase.
        return math.floor(to_test + 1e-6) // turns_in_step * turns_in_step

    def _repeat_periodic_work_if_more_is_kept(self) -> None:
        """An evaluation takes more once a frozen part has got its optimizer's state."""
        global _live_when_periodic_work_ran
        if self._trains and not self.repetition.growth:
            live = min(each.counts.live_bytes for each in self._latest)
            if _live_when_periodic_work_ran is None or live > 1.02 * _live_when_periodic_work_ran + LITTLE_GROWTH:
                if _live_when_periodic_work_ran is not None:
                    schedule.repeat_periodic_work()
                _live_when_periodic_work_ran = live

    def leap(self, turns: int) -> None:
        """Moves time on. It and its peers are then `behind`."""
        leap, axis, steps_before = Moment().plus(self._pace, turns), self._axis, round(clock.steps_skipped)
        if self._has_loops_within and turns + 1 == self.left:
            schedule.repeat_periodic_work(only_if_it_hides_tests=True)  # The last epoch may pass those.
        schedule.fall_behind(leap, *self._counts_that_move)
        for span in (self, *self._peers()):
            if span._pace[axis] > 0:
                span.behind += leap[axis] / span._pace[axis]
                span._leapt_at = clock.ticks
                span._timing.leave_out(leap)
        clock.now, clock.has_leapt = clock.now.plus(leap), True
        clock.steps_skipped += self._steps_in_turn * turns
        self._turns_leapt, self.repetition.leapt_at = self._turns_leapt + turns, clock.ticks
        forcing.settle()
        self._state_leap(turns, round(clock.steps_skipped) - steps_before)

    def leave(self) -> None:
        """For one with no known end, which its owner ends now."""
        recorder.fact("length_unknown", 1)
        self._state_leap(0, 0)

    def _state_leap(self, turns: int, steps: int) -> None:
        growth, most = self.repetition.growth, 1 << 40
        is_allowed_for = self.repetition.allow_for_growth(turns)
        so_far = self._turns, min(self._turns_leapt, most)
        recorder.write(
            "skipped", min(turns, most), growth, is_allowed_for, min(steps, most), self.head is None, *so_far
        )
        if growth:
            census.look()
        if self._hides_its_sizes:
            doubt("the turns of this loop differ in size, and one that was skipped may be larger")


def doubt(words: str) -> None:
    recorder.assume(Confidence.APPROXIMATE, f"{words}. --steps all runs them all", places.here())
