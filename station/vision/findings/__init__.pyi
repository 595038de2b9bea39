from .finding import MAX_FINDINGS as MAX_FINDINGS, HeatMap as HeatMap
from .settings import Tiles as Tiles
