from .found_position import WHOLE_FRAME as WHOLE_FRAME, FoundPosition as FoundPosition
from .loose_parts import (
    LooseParts as LooseParts,
    search_steps as search_steps,
    without_other_objects as without_other_objects,
)
from .nests import Nests as Nests
