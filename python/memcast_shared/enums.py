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


class GroupUse(IntEnum):
    """Of script/recorder/collectives.h."""

    ON_HOST = 0
    ON_CARD = 1
    ALL_TO_ALL = 2
    UNEVEN_ALL_TO_ALL = 3


class StopReason(IntEnum):
    """Of script/recorder/pace.h."""

    NONE = 0
    STEPS_ARE_RUN = 1
    REPEATS = 2


class MadeUpUse(IntEnum):
    """Of script/recorder/values/value_layer.h."""

    FLAG = 0
    NUMBER = 1
    RANKED_NUMBER = 2
    LARGEST_SIZE = 3
    ROUTED_SIZE = 4
    OTHER_SIZE = 5
