"""The function block against the simulated PLC, on a line where everything goes wrong now and then."""

from collections import Counter, deque
from dataclasses import replace
from random import Random

from hypothesis import given, settings, strategies as st

from station.domain.plc_interface import (
    CLOCK_RANGE,
    RESULTS_SHOWN,
    PlcBlock,
    PlcDetails,
    PlcResult,
    StationBlock,
    detail_offset,
)
from station.domain.result import Verdict
from station.sim.plc.function_block import PlcRejectCause
from tests.plc.twins import Twins

SCANS = 500


class RoughLine:
    """`trouble` scales the chance of every fault."""

    def __init__(self, twins, window, travel, clock, station_clock, trouble, seed, slots):
        self.slots, self.area, self.detail_image, self.seen = slots or 8, {}, None, Counter()
        self.twins, self.window, self.travel, self.trouble = twins, window, travel, trouble
        self.now, self.station_now = clock, station_clock
        self.random = Random(seed)
        self.taken, self.run, self.pending, self.results = PlcBlock(), 0, [], ()
        self.image, self.earlier = StationBlock(), deque(maxlen=8)
        self.down_scans = self.hung_scans = self.heartbeat = 0
        self.to_next_part = 3 * window

    def happens(self, chance):
        return self.random.random() < chance * self.trouble

    def scan(self, may_rise):
        self._pass_time()
        part = self._part() if may_rise and self.to_next_part <= 0 else None
        wanted = may_rise and self.random.random() < 0.03
        command = (self.random.randrange(5), self.random.randrange(2**16)) if wanted else None
        self.twins.use_details = self.random.random() < 0.4
        for done in self.twins.scan(self.now, self.image, part, command, self.happens(0.001), self.detail_image):
            if done.use_details and done.result:
                self.seen["incomplete" if done.lacks_details else "trays" if done.positions else "single"] += 1
        self._poll()

    def _pass_time(self):
        ms = self.random.randint(self.window // 8, self.window // 2)
        if self.happens(0.003):
            ms = self.random.choice([self.window // 2 + 1, self.travel, 1001, 2**31])
        self.now += -self.random.randrange(3000) if self.happens(0.001) else ms
        self.station_now += ms
        self.to_next_part -= ms

    def _part(self):
        self.to_next_part = self.random.randrange(2 * self.window) if self.happens(0.05) else 2.5 * self.window
        serial = self.random.randbytes(self.random.choice([0, 1, 7, 39, 40])).replace(b"\0", b"0").decode("latin-1")
        return self.random.getrandbits(32), self.random.choice([7, 65535]), serial, self.happens(0.05)

    def _poll(self):
        self.down_scans = self.random.choice([3, 10, 100]) if self.happens(0.004) else self.down_scans - 1
        self.hung_scans = 100 if self.happens(0.001) else self.hung_scans - 1
        if self.down_scans > 0 or self.happens(0.05):
            return
        self._take(self.twins.plc.block(self.now))
        self.earlier.append(self._status())
        self._read_details()
        self.image = self.random.choice(self.earlier) if self.happens(0.05) else self.earlier[-1]
        if self.happens(0.01):
            self.image = replace(self.image, **{self.random.choice(["word_order", "version", "run", "ready"]): 0})

    def _read_details(self):
        offset = self.twins.plc.detail_offset
        if self.area and self.happens(0.05):
            offset = self.random.choice(list(self.area))
        self.detail_image = block = self.area.get(offset, self.detail_image)
        if block and self.happens(0.15):
            name = self.random.choice(["run", "trigger", "part_id", "exposure_clock", "end_clock", "positions"])
            self.detail_image = replace(block, **{name: getattr(block, name) ^ 32})

    def _write_details(self, result):
        def signed():
            return self.random.choice([-(2**31), 2**31 - 1, -1, 0, self.random.randrange(-(2**31), 2**31)])

        count, own = self.random.choice([0, 0, 1, 2, 4, 16]), (result.trigger, result.part_id, result.exposure_clock)
        verdicts = tuple(self.random.choices(range(5), k=16))
        for position in range(count + 1):
            words = [self.random.getrandbits(16) for _ in range(5)]
            code = self.random.randbytes(self.random.choice([0, 7, 100]))
            numbers = signed(), signed(), signed(), verdicts, (signed(), signed()) * 8
            block = PlcDetails(self.run, *own, position, count, *words, len(code), *numbers, code, own[2])
            self.area[detail_offset(self.slots, result.trigger, position)] = block

    def _take(self, block):
        last, self.taken = self.taken, block
        if block.run != last.run:
            self.run = block.run
            # A station that keeps the results of the run before must do no harm either.
            self.results = self.results if self.happens(0.3) else ()
        elif self.happens(0.001):
            self.run = 0
        elif block.trigger != last.trigger:
            for _ in range(0 if self.happens(0.1) else 2 if self.happens(0.1) else 1):
                delay = self.random.randrange(2 * self.travel if self.happens(0.2) else self.travel // 3)
                self.pending.append((self.station_now + delay, self._result(block)))

    def _result(self, block):
        edges = [-6, -5, -self.window, self.window // 2, self.window, 3 * self.window, 2**31]
        lag = self.random.choice(edges) if self.happens(0.15) else 0
        return PlcResult(
            trigger=(block.trigger + self.happens(0.03)) % 2**16,
            verdict=self.random.choice([0, 4, 257] if self.happens(0.03) else [1, 1, 1, 1, 2, 3]),
            part_id=block.part_id ^ (self.happens(0.04) << self.random.randrange(32)),
            reason=self.random.randrange(200),
            recipe=self.twins.block["ExpectedRecipe"] ^ self.happens(0.04),
            exposure_clock=(self.station_now + lag) % CLOCK_RANGE,
        )

    def _status(self):
        due = [result for at, result in self.pending if at <= self.station_now]
        self.pending = [(at, result) for at, result in self.pending if at > self.station_now]
        self.results = (*due, *self.results)[:RESULTS_SHOWN]
        for result in due:
            self._write_details(result)
        if self.hung_scans <= 0:
            self.heartbeat = self.station_now // 100 % 2**16
        return StationBlock(
            run=self.run,
            plc_clock=self.taken.clock,
            clock=self.station_now % CLOCK_RANGE,
            heartbeat=self.heartbeat,
            ready=1,
            state=self.taken.trigger % 11,
            check_in=self.station_now // 7 % 2**16,
            notice=self.taken.trigger % 3,
            command_number=self.taken.command_number,
            outcome=self.random.choice([0, 1, 1, 1, 2, 3, 4]),
            results=self.results,
        )


clocks = st.builds(int.__sub__, st.sampled_from([5000, 2**16, 2**31, CLOCK_RANGE]), st.integers(1, 5000))


def test_the_block_and_the_simulated_plc_agree_in_every_scan():
    seen = Counter()

    @settings(max_examples=40)
    @given(
        window=st.sampled_from([41, 100, 400]),
        travel_in_w=st.integers(2, 12),
        rework_in_travels=st.sampled_from([0, 1, 2]),
        run=st.sampled_from([0, 65533, 65535]),
        order=st.sampled_from(["high_first", "low_first"]),
        clocks=st.tuples(clocks, clocks),
        trouble=st.sampled_from([1, 0.3, 3]),
        slots=st.sampled_from([0, 1, 2, 4, 8]),
        seed=st.integers(0, 2**32),
    )
    def compare(window, travel_in_w, rework_in_travels, run, order, clocks, trouble, slots, seed):
        travel = window * travel_in_w
        twins = Twins(window, travel, run, travel * rework_in_travels, order, slots)
        line = RoughLine(twins, window, travel, *clocks, trouble, seed, slots)
        for scan in range(SCANS):
            line.scan(may_rise=scan % 2 == 0)
        seen.update(line.seen + twins.gates + twins.plc.refusals + Counter(runs=(twins.plc.run - run) % 65535 - 1))

    compare()
    # Agreement means little unless both went down every path.
    # The queues are filled in tests/sim/plc/test_function_block.py.
    assert seen[Verdict.ACCEPT] > 300 and seen[Verdict.REWORK] > 50 and seen["runs"] > 50, seen
    assert all(seen[refusal] > 10 for refusal in PlcRejectCause if refusal != PlcRejectCause.QUEUE_FULL), seen
    assert min(seen["single"], seen["trays"], seen["incomplete"]) > 50, seen
