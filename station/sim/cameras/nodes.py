"""Simulates a node map that is as strict as a camera's about types, ranges, steps, selectors and locks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pypylon import genicam


@dataclass(frozen=True)
class NodeDefinition:
    """Defines a node, whose default gives its type. `fixed` lists the selector's values at which it is read-only."""

    default: Any = None
    choices: tuple[str, ...] = ()
    low: float = 0
    high: float = 0
    step: float = 1
    selector: str | None = None
    locked: bool = False
    read_only: bool = False
    fixed: tuple[str, ...] = ()
    defaults: Mapping[str, Any] | None = None


def choice(names: str, **more: Any) -> NodeDefinition:
    """Defines a node with a list of values, of which the first is the default."""
    return NodeDefinition(names.split()[0], tuple(names.split()), **more)


class SimulatedNodeMap:
    """Holds the nodes' values. `live` computes the values that the camera sets, and `commands` runs its commands."""

    def __init__(self, table: Mapping[str, NodeDefinition]) -> None:
        self.table = dict(table)
        self.grabbing = False
        self.live: dict[str, Callable[[], Any]] = {}
        self.commands: dict[str, Callable[[], object]] = {}
        self._values: dict[tuple[str, str | None], Any] = {}

    def get(self, name: str, selected: str | None = None) -> Any:
        """Returns None for a node that this camera lacks."""
        if name not in self.table:
            return None
        if name in self.live:
            return self.live[name]()
        node, selected = self.table[name], selected or self._selected(name)
        return self._values.get((name, selected), (node.defaults or {}).get(selected or "", node.default))

    def put(self, name: str, value: Any) -> None:
        """Writes a value without any checks, as the camera itself does."""
        self._values[name, self._selected(name)] = value

    def set(self, name: str, value: Any) -> None:
        if not self.is_writable(name):
            raise genicam.AccessException(f"Node {name} is not writable")
        node = self.table[name]
        if type(value) is not type(node.default):
            raise genicam.InvalidArgumentException(f"Node {name} takes no {type(value).__name__}")
        if node.choices and value not in node.choices:
            raise genicam.InvalidArgumentException(f"Node {name} has no entry {value}")
        if type(value) in (int, float):
            off_step = type(value) is int and (value - node.low) % node.step
            if off_step or not node.low <= value <= self.highest(name):
                raise genicam.OutOfRangeException(f"not from {node.low} to {self.highest(name)} by {node.step}")
            value = type(value)(round((value - node.low) / node.step) * node.step + node.low)
        self.put(name, value)

    def is_writable(self, name: str) -> bool:
        node = self.table.get(name)
        if node is None or node.read_only or (node.locked and self.grabbing) or self._selected(name) in node.fixed:
            return False
        if name in ("ChunkSelector", "ChunkEnable"):
            return bool(self.get("ChunkModeActive"))
        automatic = next((f"{stem}Auto" for stem in ("Exposure", "Gain") if name.startswith(stem) and node.high), "")
        return self.get(automatic) in (None, "Off")

    def highest(self, name: str) -> float:
        """A window's side and its offset share the sensor."""
        other = {"Width": "OffsetX", "OffsetX": "Width", "Height": "OffsetY", "OffsetY": "Height"}.get(name, "")
        return self.table[name].high - (self.get(other) or 0)

    def restore_defaults(self) -> None:
        self._values.clear()

    def _selected(self, name: str) -> str | None:
        selector = self.table[name].selector
        return self.get(selector) if selector else None


class SimulatedParameter:
    """Stands in for the object that pylon returns for any node name, whether the camera has that node or not."""

    def __init__(self, nodes: SimulatedNodeMap, name: str, require_connected: Callable[[], None]) -> None:
        self._nodes = nodes
        self._name = name
        self._require_connected = require_connected

    def IsReadable(self) -> bool:
        return self._name in self._nodes.table

    def IsWritable(self) -> bool:
        return self._nodes.is_writable(self._name)

    def GetValue(self) -> Any:
        self._node()
        return self._nodes.get(self._name)

    def SetValue(self, value: Any) -> None:
        self._node()
        self._nodes.set(self._name, value)

    def GetMin(self) -> float:
        return self._node().low

    def GetMax(self) -> float:
        self._node()
        return self._nodes.highest(self._name)

    def GetInc(self) -> float:
        return self._node().step

    def GetSettableValues(self) -> tuple[str, ...]:
        return self._node().choices

    def Execute(self) -> None:
        if self._node().default is not None or not self.IsWritable():
            raise genicam.AccessException(f"Node {self._name} cannot be executed")
        self._nodes.commands[self._name]()

    def _node(self) -> NodeDefinition:
        self._require_connected()
        if not self.IsReadable():
            raise genicam.LogicalErrorException(f"Node {self._name} does not exist")
        return self._nodes.table[self._name]
