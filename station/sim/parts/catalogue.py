"""Names the renderer for the parts that each shipped model inspects."""

from station.sim.parts.casting import CASTING
from station.sim.parts.cylinder import CYLINDER
from station.sim.parts.renderer import Renderer
from station.sim.parts.spool import SPOOL
from station.sim.parts.spool_scan import SPOOL_SCAN
from station.sim.parts.tile import TILE

RENDERERS: dict[str, Renderer] = {
    "magnetic-tile": TILE,
    "valve-spool": SPOOL,
    "casting": CASTING,
    "brake-cylinder": CYLINDER,
    "spool-scan": SPOOL_SCAN,
}
