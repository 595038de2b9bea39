"""What the line's logic may ask of the world. No call waits; answers come back as events."""

from collections.abc import Mapping
from typing import Protocol

from station.core.arrays import Array
from station.core.records import Entry
from station.line.part import Part


class Ports(Protocol):
    def expose(self, part: Part, camera: str) -> None: ...

    def inspect(self, part: Part, frames: Mapping[str, Array]) -> None: ...

    def confirm_light(self, part: Part, controller: str) -> None: ...

    def record(self, entry: Entry) -> None: ...

    def change_recipe(self, number: int) -> None: ...
