"""`make format` writes this file from the C++ headers."""

from enum import IntEnum


class Phase(IntEnum):
    """Of recording/vocabulary.h."""

    LOAD = 0
    FORWARD = 1
    BACKWARD = 2
    OPTIMIZER = 3
    RECOMPUTE = 4
    EVALUATION = 5
    SAVING = 6
    AFTER = 7


class Confidence(IntEnum):
    """Of recording/vocabulary.h."""

    EXACT = 0
    UPPER_BOUND = 1
    APPROXIMATE = 2


class Category(IntEnum):
    """Of recording/vocabulary.h."""

    PARAMETERS = 0
    BUFFERS = 1
    GRADIENTS = 2
    OPTIMIZER = 3
    CONSTANTS = 4
    INPUTS = 5
    ACTIVATIONS = 6
    TEMPORARIES = 7
    WORKSPACES = 8
    KV_CACHE = 9
    SHARDS = 10
    GATHERED = 11
    BUCKETS = 12
    COPIES = 13
    LOADED = 14


class Author(IntEnum):
    """Of recording/stacks.h."""

    USER = 0
    LIBRARY = 1
    PY_TORCH = 2


class Hold(IntEnum):
    """Of recording/role.h."""

    VARIABLE = 0
    EXCEPTION = 1
    CYCLE = 2


class GroupUse(IntEnum):
    """Of script/recorder/collectives.h."""

    ON_HOST = 0
    ON_CARD = 1
    ALL_TO_ALL = 2
    UNEVEN_ALL_TO_ALL = 3
    GATHER = 4
    SCATTER = 5
    SEND = 6
    RECEIVE = 7


class MadeUpUse(IntEnum):
    """Of script/recorder/values/made_up_use.h."""

    FLAG = 0
    NUMBER = 1
    WHOLE_NUMBER = 2
    MANY = 3
    BLANK_WEIGHTS = 4
    LARGEST_SIZE = 5
    ROUTED_ROWS = 6
    ROUTED_COUNTS = 7
    OTHER_SIZE = 8
