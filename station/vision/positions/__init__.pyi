from .found_position import WHOLE_FRAME as WHOLE_FRAME, FoundPosition as FoundPosition
from .nests import Nests as Nests
