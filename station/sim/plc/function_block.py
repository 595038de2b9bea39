"""Simulates the PLC's side of the interface without any I/O. It has the logic of the function block in deploy/plc."""

from collections import Counter, deque
from dataclasses import dataclass, field
from enum import Enum

from station.domain import (
    CLOCK_RANGE,
    INTERFACE_VERSION,
    MAX_POSITIONS,
    REPORT_RANGE,
    REPORT_RUN,
    RESULTS_SHOWN,
    TRIGGER_RANGE,
    WORD_ORDER_MARK,
    CommandOutcome,
    PlcBlock,
    PlcDetails,
    PlcResult,
    PositionVerdict,
    StationBlock,
    Verdict,
    clock_difference,
    detail_offset,
)

EARLY_MS = 5
ECHO_TIMEOUT_MS = 1000
MISSES_TO_REARM = 3
QUEUE_SIZE = 64
REPORTS_SIZE = 256


class PlcRejectCause(Enum):
    """Says why the PLC kept its gates shut for a part. The function block numbers these from 1, in this order."""

    UNARMED = "it passed the camera while the station was not armed"
    NO_RESULT = "no result came before it reached the gate"
    WRONG_PART = "the result carried another part ID"
    WRONG_RECIPE = "the result came from another recipe"
    WRONG_TIME = "the exposure's time is not this part's"
    MASTER = "it was fed as a master"
    TOO_CLOSE = "another part was so close that a gate could have let both through"
    INTERRUPTED = "the PLC or the belt paused, so its place on the belt is not known"
    QUEUE_FULL = "more parts were on their way than the PLC can track"

    @property
    def code(self) -> int:
        return list(PlcRejectCause).index(self) + 1


@dataclass(eq=False)
class PlcPart:
    """Tracks a part or a tray on the belt. Its `position_refusal` becomes its refusal when it reaches the gate.

    `details` are the valid detail blocks that have been read for it, from position 0 on.
    """

    part_id: int
    recipe: int
    master: bool
    run: int
    trigger: int
    triggered_ms: int
    result: PlcResult | None = None
    refusal: PlcRejectCause | None = PlcRejectCause.NO_RESULT
    position_refusal: PlcRejectCause | None = None
    use_details: bool = False
    details: list[PlcDetails] = field(default_factory=list)

    @property
    def lacks_details(self) -> bool:
        return self.use_details and len(self.details) <= (self.details[0].positions if self.details else 0)

    @property
    def positions(self) -> list[int]:
        """What is to happen to each position. Use it only at the gate, where a refusal makes each one a reject."""
        verdicts = self.details[0].position_verdicts[: self.details[0].positions] if self.details else ()
        return [PositionVerdict.REJECT if self.refusal else verdict for verdict in verdicts]

    @property
    def gate(self) -> Verdict:
        """Where the part goes. Without a valid result, both gates stay shut and it is rejected."""
        return Verdict(self.result.verdict) if self.result and not self.refusal else Verdict.REJECT


def _since(now_ms: int, then_ms: int) -> int:
    """The result is never negative. So after a step back of the clock, everything counts as very old."""
    return (now_ms - then_ms) % CLOCK_RANGE


class _PlcTimer:
    """Times a period. Once it has run out, the clock's wrap cannot make it run again."""

    def __init__(self, length_ms: int) -> None:
        self._length_ms = length_ms
        self.started_ms = 0
        self.running = False

    def start(self, from_ms: int) -> None:
        self.started_ms, self.running = from_ms, True

    def tick(self, now_ms: int) -> bool:
        self.running = self.running and _since(now_ms, self.started_ms) < self._length_ms
        return self.running


class _RejectReports:
    """Queues the refusals that the station has not yet read. `value` is the register, which holds one at a time."""

    def __init__(self) -> None:
        self.value = 0
        self._waiting: deque[tuple[int, int]] = deque()
        self._run = self._written_ms = 0

    def add(self, part: PlcPart, refusal: PlcRejectCause) -> None:
        if len(self._waiting) < REPORTS_SIZE:
            self._waiting.append((part.run, refusal.code * REPORT_RANGE + part.trigger % REPORT_RANGE))

    def begin_run(self, run: int) -> None:
        """A report that the station had not read is written again."""
        self.value, self._run = 0, run

    def advance(self, now_ms: int, echoed_ms: int) -> None:
        """Moves to the next report once the station echoes a clock from after this one was written."""
        if self.value and _since(now_ms, echoed_ms) < _since(now_ms, self._written_ms):
            if self.value // REPORT_RANGE == REPORT_RUN:
                self._run = self._waiting[0][0]
            else:
                self._waiting.popleft()
            self.value = 0
        if self._waiting and not self.value:
            run, report = self._waiting[0]
            self.value = report if run == self._run else REPORT_RUN * REPORT_RANGE + run % REPORT_RANGE
            self._written_ms = now_ms


class SimulatedPlc:
    """Tracks parts and opens the gates. Call `scan` at least every W/2, call `feed` for each part, and send `block`.

    W is the time window, and a gate opens for W. The gates are safe only if the travel time is at least 2 W. Pass the
    last `run` again after a restart. While `detail_offset` is not None, read that detail block and give it to `scan`.
    """

    def __init__(
        self,
        window_ms: int,
        travel_ms: int,
        run: int = 0,
        *,
        rework_travel_ms: int = 0,
        detail_slots: int = RESULTS_SHOWN,
    ) -> None:
        self._detail_slots = detail_slots
        self.detail_offset: int | None = None
        self.new_details: PlcDetails | None = None
        self._window_ms = window_ms
        self._travel_ms = travel_ms
        self._rework_travel_ms = rework_travel_ms or travel_ms
        self.run = run
        self.armed = False
        self.ready = False
        self.state = self.check_in = self.notice = 0
        self.outcome: int = CommandOutcome.NONE
        self.refusals: Counter[PlcRejectCause] = Counter()
        self._parts: deque[PlcPart] = deque()
        self._reworks: deque[PlcPart] = deque()
        self._arrived: list[PlcPart] = []
        self._reports = _RejectReports()
        self._trigger = self._part_id = self._misses = 0
        self._serial = ""
        self._command = (0, 0, 0)
        self._scanned_ms: int | None = None
        self._last_echo = self._last_heartbeat = 0
        self._echo = _PlcTimer(ECHO_TIMEOUT_MS + 1)
        self._heartbeat = _PlcTimer(ECHO_TIMEOUT_MS + 1)
        self._pulse = _PlcTimer(window_ms // 2)
        self._accept_gate = _PlcTimer(travel_ms + window_ms)
        self._rework_gate = _PlcTimer(self._rework_travel_ms + window_ms)
        # The stretch of belt behind a part, or behind a pause that may have hidden one.
        self._spacing = _PlcTimer(2 * window_ms)
        self._spacing_refusal = PlcRejectCause.TOO_CLOSE

    @property
    def pulse(self) -> bool:
        """Whether the output for the wired trigger is on."""
        return self._pulse.running

    @property
    def accept_gate(self) -> bool:
        return self._accept_gate.running

    @property
    def rework_gate(self) -> bool:
        return self._rework_gate.running

    def feed(
        self,
        now_ms: int,
        part_id: int,
        recipe: int,
        serial: str = "",
        *,
        master: bool = False,
        use_details: bool = False,
    ) -> PlcPart:
        """Track a part. It was triggered unless its refusal is UNARMED."""
        if len(self._parts) == QUEUE_SIZE:
            self._parts[0].position_refusal = PlcRejectCause.QUEUE_FULL
            self._arrive(now_ms, self._parts.popleft())
        refusal = PlcRejectCause.UNARMED
        if self._may_trigger():
            self._trigger, self._part_id, self._serial = (self._trigger + 1) % TRIGGER_RANGE, part_id, serial
            self._pulse.start(now_ms)
            refusal = PlcRejectCause.NO_RESULT
        part = PlcPart(
            part_id, recipe, master, self.run, self._trigger, now_ms, refusal=refusal, use_details=use_details
        )
        self._check_spacing(now_ms, part)
        self._parts.append(part)
        return part

    def command(self, command: int, argument: int = 0) -> int:
        """Starts a command and returns its number. While the station is not armed, it fails without being sent."""
        if self.armed:
            self._command = ((self._command[0] + 1) % 2**16, command, argument)
        self.outcome = CommandOutcome.BUSY if self.armed else CommandOutcome.FAILED
        return self._command[0]

    def block(self, now_ms: int) -> PlcBlock:
        part = self.run, self._trigger, self._part_id
        return PlcBlock(*part, now_ms % CLOCK_RANGE, *self._command, self._serial, self._reports.value)

    def scan(
        self, now_ms: int, status: StationBlock, details: PlcDetails | None = None, *, interrupted: bool = False
    ) -> list[PlcPart]:
        """Take the last blocks read, however old, and return the parts that have reached the accept gate.

        `interrupted` reports what the clock cannot show: the belt stopped, or the PLC stopped with its clock.
        """
        if self._scanned_ms is None:
            self._scanned_ms = now_ms
            self._heartbeat.start(now_ms)
            self._arm(now_ms)
        pause_ms, self._scanned_ms = _since(now_ms, self._scanned_ms), now_ms
        if interrupted or self._has_stalled(pause_ms):
            self._mark_interrupted(now_ms)
        self.state = self.check_in = self.notice = 0
        self.detail_offset = self.new_details = None
        if self._is_fresh(now_ms, status):
            self._read_status(now_ms, status)
            if self.armed:
                self._read_details(now_ms, status, details)
        if not self._echo.tick(now_ms):
            self._arm(now_ms)
        self._move_parts(now_ms, all_gone=pause_ms > self._travel_ms)
        for timer in (self._heartbeat, self._pulse, self._accept_gate, self._rework_gate, self._spacing):
            timer.tick(now_ms)
        is_current = _since(now_ms, self._echo.started_ms) <= 3 * self._window_ms
        self.ready = self.ready and self._heartbeat.running and is_current
        arrived, self._arrived = self._arrived, []
        return arrived

    def take_details(self, part: PlcPart, block: PlcDetails) -> bool:
        """Adds the block to a part that has a valid result, if it is that part's next block."""
        is_next = self._is_right_position(part, block) and block.positions <= MAX_POSITIONS
        if is_valid := is_next and self._is_block_of(part, block) and self._is_whole(block):
            part.details.append(block)
        return is_valid

    def _read_status(self, now_ms: int, status: StationBlock) -> None:
        if status.heartbeat != self._last_heartbeat:
            self._last_heartbeat = status.heartbeat
            self._heartbeat.start(now_ms)
        self.state, self.check_in, self.notice = status.state, status.check_in, status.notice
        self.armed = status.run == self.run
        self.ready = self.armed and bool(status.ready)
        if not self.armed:
            return
        # After the link fails, the last block stays in the registers. It must not count as a new echo.
        if status.plc_clock != self._last_echo:
            self._last_echo = status.plc_clock
            self._echo.start(now_ms)
        if self.outcome == CommandOutcome.BUSY and status.command_number == self._command[0]:
            self.outcome = status.outcome or CommandOutcome.FAILED
        self._reports.advance(now_ms, status.plc_clock)
        for part in self._parts:
            # Only the first result counts. As its block ages, an exposure that was too early would look right.
            if part.refusal == PlcRejectCause.NO_RESULT and self._is_timely(now_ms, part):
                for result in status.results:
                    if self._is_for(part, status, result):
                        self._match(now_ms, status, part, result)
                        break

    def _read_details(self, now_ms: int, status: StationBlock, block: PlcDetails | None) -> None:
        """Takes the block if it is the next one of the oldest part that waits, and asks for the one after it."""
        for part in self._parts:
            is_waiting = part.result and part.lacks_details and part.run == self.run and self._is_timely(now_ms, part)
            if not is_waiting or self._is_overwritten(part, status):
                continue
            if block and not self.new_details and self.take_details(part, block):
                self.new_details = block
            if part.lacks_details:
                self.detail_offset = detail_offset(self._detail_slots, part.trigger, len(part.details))
                return

    def _match(self, now_ms: int, status: StationBlock, part: PlcPart, result: PlcResult) -> None:
        if not self._is_right_part(part, result):
            part.refusal = PlcRejectCause.WRONG_PART
        elif not self._is_right_recipe(part, result):
            part.refusal = PlcRejectCause.WRONG_RECIPE
        elif not self._is_right_time(now_ms, status, part, result):
            part.refusal = PlcRejectCause.WRONG_TIME
        else:
            part.result, part.refusal = result, PlcRejectCause.MASTER if self._is_master(part) else None

    def _check_spacing(self, now_ms: int, part: PlcPart) -> None:
        """Neither a gate nor the check of the exposure's time can tell two parts apart that are this close."""
        if self._spacing.tick(now_ms):
            part.position_refusal = self._spacing_refusal
        if self._parts and _since(now_ms, self._parts[-1].triggered_ms) < 2 * self._window_ms:
            self._parts[-1].position_refusal = PlcRejectCause.TOO_CLOSE
        self._spacing.start(now_ms)
        self._spacing_refusal = PlcRejectCause.TOO_CLOSE

    def _mark_interrupted(self, now_ms: int) -> None:
        for part in self._parts:
            part.position_refusal = PlcRejectCause.INTERRUPTED
        while self._reworks:
            part = self._reworks.popleft()
            part.refusal = PlcRejectCause.INTERRUPTED
            self._note_refusal(part, part.refusal)
        self._accept_gate.running = self._rework_gate.running = False
        self._spacing.start(now_ms)
        self._spacing_refusal = PlcRejectCause.INTERRUPTED

    def _move_parts(self, now_ms: int, *, all_gone: bool) -> None:
        while self._parts and (all_gone or _since(now_ms, self._parts[0].triggered_ms) >= self._travel_ms):
            self._arrive(now_ms, self._parts.popleft())
        while self._reworks and _since(now_ms, self._reworks[0].triggered_ms) >= self._rework_travel_ms:
            self._rework_gate.start(self._reworks.popleft().triggered_ms)

    def _arrive(self, now_ms: int, part: PlcPart) -> None:
        if part.position_refusal and part.refusal in (None, PlcRejectCause.NO_RESULT):
            part.refusal = part.position_refusal
        if not part.refusal and self._is_incomplete(part):
            part.refusal = PlcRejectCause.NO_RESULT
        if part.gate == Verdict.ACCEPT:
            # Timed from the trigger, so that a late scan shortens the opening and does not shift it.
            self._accept_gate.start(part.triggered_ms)
        elif part.gate == Verdict.REWORK and len(self._reworks) == QUEUE_SIZE:
            part.refusal = PlcRejectCause.QUEUE_FULL
        elif part.gate == Verdict.REWORK:
            self._reworks.append(part)
        self._arrived.append(part)
        self._count(now_ms, part)

    def _count(self, now_ms: int, part: PlcPart) -> None:
        if part.refusal:
            self._note_refusal(part, part.refusal)
        if part.run == self.run and part.refusal != PlcRejectCause.UNARMED:
            self._misses = 0 if part.result else self._misses + 1
            if self._has_lost_count():
                self._arm(now_ms)

    def _note_refusal(self, part: PlcPart, refusal: PlcRejectCause) -> None:
        self.refusals[refusal] += 1
        if self._is_reported(part):
            self._reports.add(part, refusal)

    def _is_reported(self, part: PlcPart) -> bool:
        """A part that was not triggered has no record. A reject's is right already, unless it has good positions."""
        is_plain_reject = part.result and part.result.verdict == Verdict.REJECT and not part.use_details
        return part.refusal != PlcRejectCause.UNARMED and not is_plain_reject

    def _arm(self, now_ms: int) -> None:
        self.run = self.run % (2**16 - 1) + 1
        self._reports.begin_run(self.run)
        self.armed = self.ready = False
        self._trigger = self._part_id = self._misses = 0
        self._serial = ""
        self._echo.start(now_ms)
        if self.outcome == CommandOutcome.BUSY:
            self.outcome = CommandOutcome.FAILED

    def _may_trigger(self) -> bool:
        return self.armed

    def _has_lost_count(self) -> bool:
        return self._misses >= MISSES_TO_REARM

    def _has_stalled(self, pause_ms: int) -> bool:
        """A part seen W/2 late and a gate shut W/2 late together use up the belt between a gate and the next part."""
        return pause_ms > self._window_ms // 2

    def _is_fresh(self, now_ms: int, status: StationBlock) -> bool:
        understood = status.word_order == WORD_ORDER_MARK and status.version == INTERFACE_VERSION
        return understood and _since(now_ms, status.plc_clock) <= self._window_ms

    def _is_timely(self, now_ms: int, part: PlcPart) -> bool:
        return _since(now_ms, part.triggered_ms) < self._travel_ms

    def _is_for(self, part: PlcPart, status: StationBlock, result: PlcResult) -> bool:
        known = result.verdict in (Verdict.ACCEPT, Verdict.REJECT, Verdict.REWORK)
        return known and part.run == status.run and result.trigger == part.trigger

    def _is_right_part(self, part: PlcPart, result: PlcResult) -> bool:
        return result.part_id == part.part_id

    def _is_right_recipe(self, part: PlcPart, result: PlcResult) -> bool:
        return result.recipe == part.recipe

    def _is_right_time(self, now_ms: int, status: StationBlock, part: PlcPart, result: PlcResult) -> bool:
        """The part's timer less the result's age is how long after the trigger the picture was taken."""
        lag = clock_difference(now_ms, part.triggered_ms) - clock_difference(status.clock, result.exposure_clock)
        return -EARLY_MS <= lag <= self._window_ms

    def _is_master(self, part: PlcPart) -> bool:
        return part.master

    def _is_block_of(self, part: PlcPart, block: PlcDetails) -> bool:
        """Run numbers, trigger numbers and part IDs can all repeat. The station's clock tells such parts apart."""
        assert part.result
        own = part.run, part.trigger, part.part_id, part.result.exposure_clock
        return (block.run, block.trigger, block.part_id, block.exposure_clock) == own

    def _is_right_position(self, part: PlcPart, block: PlcDetails) -> bool:
        return block.position == len(part.details)

    def _is_whole(self, block: PlcDetails) -> bool:
        return block.end_clock == block.exposure_clock

    def _is_incomplete(self, part: PlcPart) -> bool:
        return part.lacks_details

    def _is_overwritten(self, part: PlcPart, status: StationBlock) -> bool:
        """A later trigger has taken the part's slot. Waiting for its blocks would hold up the parts behind it."""
        later_by = (status.results[0].trigger - part.trigger) % TRIGGER_RANGE if status.results else 0
        return self._detail_slots <= later_by < TRIGGER_RANGE // 2
