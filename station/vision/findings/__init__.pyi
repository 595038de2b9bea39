from .finding import MAX_FINDINGS as MAX_FINDINGS
from .settings import Tiles as Tiles
