"""A simulated camera's counters, and the chunks that carry them."""

from collections import Counter

from station.sim.cameras.nodes import SimulatedNodeMap

_WRAP = 2**32


class CameraCounters:
    """The numbered counters count what they are set to; SFNC 1 cameras have fixed ones, named after their chunks."""

    def __init__(self, nodes: SimulatedNodeMap) -> None:
        self._nodes = nodes
        self._numbered = nodes.table["CounterSelector"].choices if "CounterSelector" in nodes.table else ()
        self.values: Counter[str] = Counter()
        nodes.live["CounterValue"] = lambda: self.values[nodes.get("CounterSelector")]
        nodes.commands["CounterReset"] = lambda: self.values.pop(nodes.get("CounterSelector"), 0)

    def signal(self, event: str, times: int = 1) -> None:
        for counter in self._numbered:
            if self._nodes.get("CounterResetSource", counter) == event:
                self.values[counter] = 0
            duration = self._nodes.get("CounterDuration", counter) or _WRAP
            stopped = duration < _WRAP - 1 and self.values[counter] >= duration
            if self._nodes.get("CounterEventSource", counter) == event and not stopped:
                self.values[counter] += times

    def preset_triggers(self, wire: str, value: int) -> None:
        self.values["Triggerinputcounter"] = self.values["FrameTriggerCounter"] = value
        for counter in self._numbered:
            if self._nodes.get("CounterEventSource", counter) in (wire, "FrameTrigger"):
                self.values[counter] = value

    def chunks(self) -> dict[str, int]:
        """Only those that are switched on."""
        nodes = self._nodes
        offered = nodes.table["ChunkSelector"].choices if nodes.get("ChunkModeActive") else ()
        enabled = [chunk for chunk in offered if nodes.get("ChunkEnable", chunk)]
        numbers = {f"Chunk{chunk}": self.values[chunk] % _WRAP for chunk in enabled if chunk != "CounterValue"}
        if "CounterValue" in enabled:
            numbers |= {counter: self.values[counter] % _WRAP for counter in self._numbered}
        return numbers
