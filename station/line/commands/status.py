"""What the line says about itself, on the channel."""

from collections.abc import Iterator, Mapping

from station.config.station_file import StationContext
from station.devices.plc.link import PLC_LINK_SOURCE
from station.domain.arrays import Array
from station.domain.plc_interface import StationState
from station.domain.status import DeviceHealth, DeviceKind, LineStatus, PartKey, RecipeStatus, ViewStatus
from station.line.commands.control import LineControl
from station.line.tracking.controller import LineController


class StatusReporter:
    """`last_part` is replaced whole, so any thread may read it."""

    def __init__(self, context: StationContext, controller: LineController, desk: LineControl) -> None:
        self.readiness = controller.readiness
        self.last_part: tuple[PartKey, Mapping[str, Array]] | None = None
        self._context = context
        self._controller = controller
        self._desk = desk

    def status(self) -> LineStatus:
        readiness, desk, block = self.readiness, self._desk, self._controller.status()
        fault, (notice, notice_detail) = self._controller.state()[1], readiness.notice()
        return LineStatus(
            state=StationState(block.state),
            ready=bool(block.ready),
            armed=bool(block.run),
            recipe=self._recipe(),
            fault=fault.reason if fault else None,
            fault_detail=fault.detail if fault else "",
            notice=notice,
            notice_detail=notice_detail,
            switch_problem=desk.switch_problem,
            devices=tuple(self._devices()),
            masters=readiness.masters.status(),
            capture=desk.collection.status() if desk.collection else None,
            drift=readiness.drift.shares,
            held_by=readiness.memory.state.held_by or None,
            calibrating=readiness.calibrating,
            last_part=self.last_part[0] if self.last_part else None,
            job_running=self._controller.job_running,
        )

    def _recipe(self) -> RecipeStatus:
        loaded_recipe, released = self.readiness.loaded_recipe, self.readiness.release_status.released
        views = tuple(
            ViewStatus(view.name, view.camera, view.exposure_us, view.calibration, view.line_scan is not None)
            for view in loaded_recipe.exposed.views
        )
        return RecipeStatus(
            loaded_recipe.name,
            loaded_recipe.recipe.number,
            loaded_recipe.version,
            loaded_recipe.rendered_only,
            released,
            views,
        )

    def _devices(self) -> Iterator[DeviceHealth]:
        for name, camera in self._context.config.cameras.items():
            yield self._health(name, "camera", f"camera {name}", simulated=camera.simulated)
        for name in self._context.config.lights:
            yield self._health(name, "light", f"light {name}")
        yield self._health("PLC", "link", PLC_LINK_SOURCE)
        yield self._health("records", "records", "records", "data disk", "disk space", "ledger")

    def _health(self, name: str, kind: DeviceKind, *sources: str, simulated: bool = False) -> DeviceHealth:
        fault = next((fault for source, fault in self.readiness.faults.items() if source in sources), None)
        return DeviceHealth(name, kind, simulated, fault.reason if fault else None, fault.detail if fault else "")
