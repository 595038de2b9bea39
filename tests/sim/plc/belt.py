"""A simulated PLC on a perfect link, with a station that says what the test tells it to."""

from dataclasses import replace

from station.domain.plc_interface import CLOCK_RANGE, RESULTS_SHOWN, PlcResult, StationBlock
from station.domain.result import Verdict
from station.sim.plc.function_block import SimulatedPlc

W, TRAVEL, RECIPE, STEP = 40, 200, 7, 10
STATION_AHEAD = 123_456


class Belt:
    def __init__(self, now=10_000, travel=TRAVEL, run=0, rework=0):
        self.now, self.travel = now, travel
        self.plc = self.build(travel, run, rework)
        self.shown, self.results = {}, ()
        self.linked, self.image = True, StationBlock()
        self.arrived, self.accepting, self.reworking = [], [], []
        self.wait(2 * STEP)

    def build(self, travel, run, rework):
        return SimulatedPlc(W, travel, run, rework_travel_ms=rework)

    def scan(self, part, command, interrupted):
        self.arrived += self.plc.scan(self.now, self.image, interrupted=interrupted)
        if part:
            self.plc.feed(self.now, *part[:3], master=part[3])
        if command:
            self.plc.command(*command)

    def step(self, ms=STEP, part=None, command=None, interrupted=False):
        self.now += ms
        if self.linked:
            clock = self.now + STATION_AHEAD
            status = StationBlock(
                run=self.plc.run,
                plc_clock=self.now % CLOCK_RANGE,
                clock=clock % CLOCK_RANGE,
                heartbeat=clock // 100 % 2**16,
                ready=1,
                recipe=RECIPE,
                results=self.results,
            )
            self.image = replace(status, **self.shown)
        self.scan(part, command, interrupted)
        self.accepting += [self.now] * self.plc.accept_gate
        self.reworking += [self.now] * self.plc.rework_gate

    def wait(self, ms):
        for _ in range(ms // STEP):
            self.step()

    def feed(self, part_id=99, master=False, serial=""):
        """Takes two scans, so that the sensor falls again. Returns the part's right result, an accept."""
        self.step(part=(part_id, RECIPE, serial, master))
        result = PlcResult(self.sent.trigger, Verdict.ACCEPT, part_id, 0, RECIPE, self.now + STATION_AHEAD)
        self.step()
        return result

    def answer(self, result, lag=0, **changes):
        result = replace(result, exposure_clock=(result.exposure_clock + lag) % CLOCK_RANGE, **changes)
        self.results = (result, *self.results)[:RESULTS_SHOWN]

    def settle(self):
        """The gate and the refusal of each part that has arrived by the end of a travel time."""
        self.wait(self.travel + W)
        arrived, self.arrived = self.arrived, []
        return [(part.gate, part.refusal) for part in arrived]

    @property
    def sent(self):
        return self.plc.block(self.now)
