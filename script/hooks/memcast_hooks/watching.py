"""Chooses the code that is watched, and hands each of its loops, tests and operations to the part that wants it."""

import os
from types import FrameType

import torch

from memcast_hooks import orders, places, recorder, role
from memcast_hooks.keepers import lines
from memcast_hooks.late import clock, schedule
from memcast_hooks.late.loops import Loop
from memcast_hooks.ranks import differences, seats
from memcast_hooks.unsure import ways
from memcast_hooks.unsure.numbers import Operation
from memcast_hooks.watch import events, questions
from memcast_hooks.watch.bytecode import Arm, Listing
from memcast_hooks.watch.events import Reader
from memcast_hooks.watch.operands import Stack
from memcast_shared.enums import Confidence
from memcast_shared.patching import guarded

# These compute or draw on the host, and decide nothing of the job's. A progress bar holds the job's iterator, though.
_LEFT_ALONE = {"numpy", "scipy", "sympy", "pandas", "PIL", "matplotlib", "triton", "tensorboard", "wandb", "rich"}
_ONLY_LOOPS = "tqdm"
_MOST_VISITS_IN_A_PIECE = 2_000  # Beyond that it is the host's own work, which must stay fast.
_REMAINDER, _DIVISIONS = 6, (2, 11)  # Arguments of BINARY_OP.

_has_begun = _is_beginning = _works = False
_only_loops: set[int] = set()
_loops: dict[tuple[int, int], Loop] = {}
_operations: dict[tuple[int, int], Operation] = {}  # By the instruction that has the result.
_remainder: tuple[int, schedule.Remainder] | None = None  # With its frame's `id`.
_forced_in = (0, 0)  # A frame's `id`, and the tick.


def _is_watched(frame: FrameType) -> bool:
    file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
    is_import = frame.f_code.co_name == "<module>" and not _is_beginning and not module.endswith("main__")
    if is_import or clock.paused.depth or places.is_plumbing(file) or module.partition(".")[0] in _LEFT_ALONE:
        return False
    if module.partition(".")[0] == _ONLY_LOOPS:
        _only_loops.add(id(frame.f_code))
    if places.is_users(file):
        lines.files.add(file)
    return _has_begun or places.is_users(file)


def _number_or_scalar(value: object) -> float | None:
    """Reading one from the GPU would be work of the job's."""
    if type(value) is not torch.Tensor:
        return questions.number_in(value)
    is_scalar = value.is_cpu and value.numel() == 1 and not torch._C._are_functorch_transforms_active()
    return questions.number_in(value.item()) if is_scalar and value.layout == torch.strided else None


def _remainder_reader(stack: Stack) -> Reader:
    def read(frame: FrameType) -> bool:
        global _remainder
        count, modulus = map(_number_or_scalar, stack.read(frame, 2))
        if count is not None and modulus is not None and modulus > 0 and count % 1 == modulus % 1 == 0:
            _remainder = id(frame), (int(count), int(modulus))
        return count is not None

    return read


def _division_reader(site: questions.Site, stack: Stack) -> Reader:
    """A schedule divides the step by something. It gets the step that the job has leapt to."""
    uses = schedule.Uses(site)

    def read(frame: FrameType) -> bool:
        count, divisor = stack.read(frame, 2)
        if type(count) is not int or type(divisor) not in (int, float) or count.bit_length() > 64:
            return False
        if lag := uses.lag_of(frame, count):
            stack.replace(frame, 2, count + lag)
        return True

    return read


def _take_remainder(frame: FrameType, number: float) -> schedule.Remainder | None:
    global _remainder
    if not _remainder or _remainder[0] != id(frame) or _remainder[1][0] % _remainder[1][1] != number:
        return None
    (_, found), _remainder = _remainder, None
    return found


def _test_reader(site: questions.Site) -> Reader:
    uses = schedule.Uses(site)

    def read(frame: FrameType) -> bool:
        global _forced_in
        if (question := site.question(frame, _number_or_scalar if site.branches else questions.number_in)) is None:
            return False
        remainder, of_count = _take_remainder(frame, question.left), question
        if not remainder and not question.is_of_members and (remainder := _take_remainder(frame, question.right)):
            of_count = question.mirrored()
        differences.note(site, question)
        outcome = None if remainder else ways.outcome_of(site, frame, question)
        if outcome is None:
            outcome = uses.outcome(frame, of_count, remainder) if orders.SHORTENS else question.outcome
        # The function's own variables have not leapt, so its checks of them may not hold.
        if _forced_in == (id(frame), clock.ticks) and site.arms[outcome] is Arm.RAISES:
            outcome = not outcome
        if outcome != question.outcome:
            _forced_in = id(frame), clock.ticks
            site.answer(frame, question, outcome)
        return True

    return read


def _while_cool(reader: Reader) -> Reader:
    tick = visits = 0

    def read(frame: FrameType) -> bool:
        nonlocal tick, visits
        tick, visits = clock.ticks, visits + 1 if tick == clock.ticks else 0
        return visits < _MOST_VISITS_IN_A_PIECE and (not clock.is_jobs_code() or reader(frame))

    return read


def _loop_at(listing: Listing, head: int) -> Loop:
    if (id(listing), head) not in _loops:
        _loops[id(listing), head] = Loop(listing, head)
    return _loops[id(listing), head]


def _readers_at(listing: Listing, offset: int) -> list[Reader]:
    instruction = listing.instructions[offset]
    readers: list[Reader] = []
    if operation := _operations.pop((id(listing), offset), None):
        readers.append(operation.after)
    if orders.SHORTENS and offset in listing.loops:
        readers.append(_loop_at(listing, offset).on_turn)
    if orders.SHORTENS and listing.loops:
        readers += [_loop_at(listing, head).on_entry for head in listing.loops_entered_by(offset)]
    if id(listing.code) not in _only_loops:
        if instruction.name == "BINARY_OP" and instruction.argument == _REMAINDER:
            readers.append(_remainder_reader(Stack(listing, offset)))
        if orders.SHORTENS and instruction.name == "BINARY_OP" and instruction.argument in _DIVISIONS:
            readers.append(_division_reader(questions.Site(listing, offset), Stack(listing, offset)))
        if Operation.is_one(listing, offset):
            operation = Operation(listing, offset)
            _operations[id(listing), operation.end] = operation
            readers.append(operation.before)
        if questions.is_test(listing, offset):
            readers.append(_test_reader(questions.Site(listing, offset)))
    return [*map(_while_cool, readers)]


_watch = events.Watch(_is_watched, _readers_at, guarded)


def _start() -> None:
    global _is_beginning
    _is_beginning = True
    _watch.start()
    _is_beginning = False


def prepare() -> None:
    """A rank may test its number long before it does any work. Until then, only the user's own code is watched."""
    global _works
    _works = events.works()
    if _works and ("RANK" in os.environ or seats.SPAWN in os.environ):
        _start()


def begin() -> None:
    """Imports and the building of a model, which come before, stay at full speed."""
    global _has_begun
    if _has_begun or role.is_server:
        return
    _has_begun = True
    if _works:
        _start()
    else:
        words = "memcast cannot watch this Python, so it finds no late work and does not follow made-up numbers"
        recorder.assume(Confidence.APPROXIMATE, words, "")


def end() -> None:
    _watch.stop()
