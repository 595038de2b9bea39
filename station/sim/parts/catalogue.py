"""Which renderer draws the parts that each shipped model looks at."""

from station.sim.parts.renderer import Renderer
from station.sim.parts.spool import SPOOL

RENDERERS: dict[str, Renderer] = {
    "valve-spool": SPOOL,
}
