"""The commands that only read: the line's status, and the frames of its last part."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from station.devices.plc import PLC_LINK_SOURCE
from station.domain import Actor, DeviceHealth, DeviceKind, LineStatus, PartKey, RecipeStatus, StationState, ViewStatus
from station.line.commands.request import AttachedPixels, Request

if TYPE_CHECKING:
    from station.line.commands.control import LineControl


class GetStatus(Request[LineStatus]):
    """Gives the line's state, its recipe, and the health of its devices."""

    async def handle(self, line: "LineControl", actor: Actor) -> LineStatus:
        return build_status(line)


@dataclass(frozen=True)
class SubsampledPart:
    """A part's frames by view. Each frame has only every n-th row and column, where n is the view's stride."""

    key: PartKey
    frames: dict[str, AttachedPixels]
    strides: dict[str, int]


class GetLastPart(Request[SubsampledPart | None]):
    """Gives the last part's frames. It gives None if there is no part yet, or if it is still the `known` one."""

    longest_side: Annotated[int, Field(ge=16, le=4096)]
    known: PartKey | None = None

    async def handle(self, line: "LineControl", actor: Actor) -> SubsampledPart | None:
        if line.last_part is None or line.last_part[0] == self.known:
            return None
        key, frames = line.last_part
        # Leaving out rows and columns costs the line least. The caller does the rest of the reduction.
        strides = {view: max(1, max(frame.shape) // (2 * self.longest_side)) for view, frame in frames.items()}
        return SubsampledPart(key, {view: frames[view][::n, ::n] for view, n in strides.items()}, strides)


def build_status(line: "LineControl") -> LineStatus:
    readiness, block = line.readiness, line.controller.status()
    fault, (notice, notice_detail) = line.controller.state()[1], readiness.notice()
    return LineStatus(
        state=StationState(block.state),
        ready=bool(block.ready),
        armed=bool(block.run),
        recipe=_recipe_status(line),
        fault=fault.reason if fault else None,
        fault_detail=fault.detail if fault else "",
        notice=notice,
        notice_detail=notice_detail,
        switch_problem=line.switch_problem,
        devices=tuple(_device_health(line)),
        masters=readiness.masters.status(),
        capture=line.capture.status() if line.capture else None,
        drift=dict(readiness.drift.shares),
        held_by=line.held_by or None,
        calibrating=readiness.calibrating,
        last_part=line.last_part[0] if line.last_part else None,
        job_running=line.jobs.is_running,
    )


def _recipe_status(line: "LineControl") -> RecipeStatus:
    active, released = line.readiness.loaded_recipe, line.readiness.release_status.released
    views = tuple(
        ViewStatus(view.name, view.camera, view.exposure_us, view.calibration, view.line_scan is not None)
        for view in active.with_calibrated_exposures.views
    )
    return RecipeStatus(active.name, active.recipe.number, active.version, active.rendered_only, released, views)


def _device_health(line: "LineControl") -> Iterator[DeviceHealth]:
    def health(name: str, kind: DeviceKind, *sources: str, simulated: bool = False) -> DeviceHealth:
        fault = next((fault for source, fault in line.readiness.faults.items() if source in sources), None)
        return DeviceHealth(name, kind, simulated, fault.reason if fault else None, fault.detail if fault else "")

    for name, camera in line.context.config.cameras.items():
        yield health(name, "camera", f"camera {name}", simulated=camera.simulated)
    for name in line.context.config.lights:
        yield health(name, "light", f"light {name}")
    yield health("PLC", "link", PLC_LINK_SOURCE)
    yield health("records", "records", "records", "data disk", "disk space", "ledger")
