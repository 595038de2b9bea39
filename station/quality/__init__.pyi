from .perturbations import defocused as defocused, faded as faded, tinted as tinted
from .replay_summary import (
    NOT_REPLAYED_CAUSES as NOT_REPLAYED_CAUSES,
    ChangedPart as ChangedPart,
    NotReplayedCause as NotReplayedCause,
    ReplaySummary as ReplaySummary,
    differences as differences,
    result_for as result_for,
)
