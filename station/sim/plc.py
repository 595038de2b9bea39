"""The PLC's side of the interface, with no I/O: the logic of the shipped function block."""

from collections import Counter, deque
from dataclasses import dataclass
from enum import Enum

from station.core.exchange import (
    CLOCK_RANGE,
    INTERFACE_VERSION,
    TRIGGER_RANGE,
    WORD_ORDER_MARK,
    PlcBlock,
    Result,
    StationBlock,
    elapsed,
)
from station.core.judgement import Verdict

EARLY_MS = 5
ECHO_TIMEOUT_MS = 1000
MISSES_TO_REARM = 3


class Refusal(Enum):
    """Why a part met the reject gate without the station's own word for it."""

    UNARMED = "it passed the camera while the station was not armed"
    NO_RESULT = "no result came before it reached the gate"
    WRONG_PART = "the result carried another part ID"
    WRONG_RECIPE = "the result came from another recipe"
    WRONG_TIME = "the exposure's time is not this part's"
    MASTER = "it was fed as a master"


@dataclass(eq=False)
class TrackedPart:
    part_id: int
    recipe: int
    master: bool
    run: int
    trigger: int
    triggered_ms: int
    result: Result | None = None
    refusal: Refusal | None = Refusal.NO_RESULT

    @property
    def gate(self) -> Verdict:
        """The gate rests at reject."""
        return Verdict(self.result.verdict) if self.result and not self.refusal else Verdict.REJECT


class Plc:
    """Call `scan` every cycle, `feed` as a part passes the camera, and send `block`. `run` survives a restart."""

    def __init__(self, window_ms: int, travel_ms: int, run: int = 0) -> None:
        self._window_ms = window_ms
        self._travel_ms = travel_ms
        self.run = run
        self.armed = False
        self.ready = False
        self.refusals: Counter[Refusal] = Counter()
        self._parts: deque[TrackedPart] = deque()
        self._trigger = self._part_id = self._misses = 0
        self._serial = ""
        self._command = (0, 0, 0)
        self._echo_ms: int | None = None
        self._heartbeat = self._heartbeat_ms = 0

    def feed(self, now_ms: int, part_id: int, recipe: int, serial: str = "", *, master: bool = False) -> TrackedPart:
        """Track a part. It was triggered unless its refusal is UNARMED."""
        if self.armed:
            self._trigger, self._part_id, self._serial = (self._trigger + 1) % TRIGGER_RANGE, part_id, serial
        part = TrackedPart(part_id, recipe, master, self.run, self._trigger, now_ms)
        if not self._may_trigger():
            part.refusal = Refusal.UNARMED
        self._parts.append(part)
        return part

    def command(self, command: int, argument: int = 0) -> int:
        self._command = ((self._command[0] + 1) % 2**16, command, argument)
        return self._command[0]

    def block(self, now_ms: int) -> PlcBlock:
        return PlcBlock(self.run, self._trigger, self._part_id, now_ms % CLOCK_RANGE, *self._command, self._serial)

    def scan(self, now_ms: int, status: StationBlock) -> list[TrackedPart]:
        """Take the last block read, however old, and return the parts that have reached the gates."""
        if self._echo_ms is None:
            self._arm(now_ms)
        elif self._is_fresh(now_ms, status):
            self._take(now_ms, status)
        if self._echo_ms is not None and elapsed(now_ms, self._echo_ms) > ECHO_TIMEOUT_MS:
            self._arm(now_ms)
        arrived = []
        while self._parts and elapsed(now_ms, self._parts[0].triggered_ms) >= self._travel_ms:
            arrived.append(self._parts.popleft())
            self._count(now_ms, arrived[-1])
        return arrived

    def _take(self, now_ms: int, status: StationBlock) -> None:
        if status.heartbeat != self._heartbeat:
            self._heartbeat, self._heartbeat_ms = status.heartbeat, now_ms
        self.armed = status.run == self.run
        self.ready = self.armed and bool(status.ready) and elapsed(now_ms, self._heartbeat_ms) <= ECHO_TIMEOUT_MS
        if not self.armed:
            return
        self._echo_ms = now_ms
        for part in self._parts:
            if part.result is None and part.refusal != Refusal.UNARMED and self._is_timely(now_ms, part):
                for result in status.results:
                    if self._is_for(part, status, result):
                        self._match(now_ms, status, part, result)
                        break

    def _match(self, now_ms: int, status: StationBlock, part: TrackedPart, result: Result) -> None:
        if result.part_id != part.part_id:
            part.refusal = Refusal.WRONG_PART
        elif not self._is_right_recipe(part, result):
            part.refusal = Refusal.WRONG_RECIPE
        elif not self._is_right_time(now_ms, status, part, result):
            part.refusal = Refusal.WRONG_TIME
        else:
            part.result, part.refusal = result, Refusal.MASTER if self._is_master(part) else None

    def _count(self, now_ms: int, part: TrackedPart) -> None:
        if part.refusal:
            self.refusals[part.refusal] += 1
        if part.run == self.run and part.refusal != Refusal.UNARMED:
            self._misses = 0 if part.result else self._misses + 1
            if self._has_lost_count():
                self._arm(now_ms)

    def _arm(self, now_ms: int) -> None:
        self.run = self.run % (2**16 - 1) + 1
        self.armed = self.ready = False
        self._trigger = self._part_id = self._misses = 0
        self._serial, self._echo_ms = "", now_ms

    def _may_trigger(self) -> bool:
        return self.armed

    def _has_lost_count(self) -> bool:
        return self._misses >= MISSES_TO_REARM

    def _is_fresh(self, now_ms: int, status: StationBlock) -> bool:
        understood = status.word_order == WORD_ORDER_MARK and status.version == INTERFACE_VERSION
        return understood and 0 <= elapsed(now_ms, status.plc_clock) <= self._window_ms

    def _is_timely(self, now_ms: int, part: TrackedPart) -> bool:
        return elapsed(now_ms, part.triggered_ms) < self._travel_ms

    def _is_for(self, part: TrackedPart, status: StationBlock, result: Result) -> bool:
        known = result.verdict in (Verdict.ACCEPT, Verdict.REJECT, Verdict.REWORK)
        return known and part.run == status.run and result.trigger == part.trigger

    def _is_right_recipe(self, part: TrackedPart, result: Result) -> bool:
        return result.recipe == part.recipe

    def _is_right_time(self, now_ms: int, status: StationBlock, part: TrackedPart, result: Result) -> bool:
        """The part's timer less the result's age is how long after the trigger the picture was taken."""
        lag = elapsed(now_ms, part.triggered_ms) - elapsed(status.clock, result.exposure_clock)
        return -EARLY_MS <= lag <= self._window_ms

    def _is_master(self, part: TrackedPart) -> bool:
        return part.master
