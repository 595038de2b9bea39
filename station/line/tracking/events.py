"""What the line's logic may ask of the world. No call waits; answers come back as events."""

from collections.abc import Callable, Mapping
from typing import Protocol

from station.domain.frame import Frame
from station.domain.plc_interface import CommandOutcome, PlcCommand
from station.domain.status import MasterCheckOutcome
from station.line.tracking.master_check import MasterCheckProgress
from station.line.tracking.part import Part
from station.store.records.entries import StoreEntry


class Ports(Protocol):
    def expose(self, part: Part, camera: str) -> None: ...

    def inspect(self, part: Part, frames: Mapping[str, Frame]) -> None: ...

    def confirm_light(self, part: Part, controller: str) -> None: ...

    def record(self, entry: StoreEntry) -> None: ...

    def ended(self, part: Part, frames: Mapping[str, Frame]) -> None:
        """The part's verdict is out, or its run is over."""

    def checked(self, check: MasterCheckProgress, outcome: MasterCheckOutcome) -> None: ...

    def obey(self, command: PlcCommand, argument: int, done: Callable[[CommandOutcome], None]) -> None: ...
