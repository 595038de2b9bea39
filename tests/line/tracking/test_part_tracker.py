"""The tracker alone, under any order of events: lost, repeated, early and late."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from station.domain.errors import Fault
from station.domain.frame import CameraFrames
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.line.tracking import events
from station.line.tracking.part import (
    Finished,
    PartIdentity,
    WaitingForCommit,
    WaitingForFrames,
    WaitingForLights,
    WaitingForResult,
)
from station.line.tracking.part_tracker import PartTracker
from tests.kit import view_of
from tests.line.tracking.bench import BAD, GOOD, MENDABLE, loaded_recipe_of

STATES = [WaitingForFrames, WaitingForResult, WaitingForCommit, WaitingForLights, Finished]
FAULT = Fault(Reason.INTERNAL_ERROR, "")
DEADLINE_MS = 100
VIEWS = [view_of(name=n, camera=n, lights=[{"controller": n, "channel": 1, "intensity": 50}]) for n in "ab"]
RECIPE = loaded_recipe_of(views=VIEWS, deadline_ms=DEADLINE_MS, span_ms=90)


class RandomLine:
    """Answers the tracker's actions in a random order. `history` has each part's events and actions, with times."""

    def __init__(self, seed):
        self.chance, self.tracker, self.now = random.Random(seed), PartTracker(), 0
        self.answers, self.parts, self.history, self.states = [], {}, {}, {}

    def step(self):
        chance, roll = self.chance, self.chance.random()
        self.now += chance.choice([0, 1, 5, 20])
        if roll < 0.03:
            self.handle(chance.choice([events.StoreFailed(FAULT), events.RunEnded(FAULT), *[events.TimePassed()] * 4]))
        elif roll < 0.08 or not self.answers:
            purpose = chance.choice(["production"] * 4 + ["master", "capture"])
            self.handle(events.PartStarted(PartIdentity(), RECIPE, purpose, self.maybe_fault()))
        else:
            answer = self.answers.pop(chance.randrange(len(self.answers)))
            for _ in range(chance.choices([0, 1, 2], [1, 30, 2])[0]):
                self.history[answer.part_number].append((self.now, answer))
                self.handle(answer)

    def maybe_fault(self):
        return FAULT if self.chance.random() < 0.02 else None

    def handle(self, event):
        for action in self.tracker.handle(event, self.now):
            number = action.entry.number if isinstance(action, events.WriteRecord) else action.part.number
            self.history.setdefault(number, []).append((self.now, action))
            match action:
                case events.TakeFrames(part, camera):
                    self.parts[number] = part
                    capture = CameraFrames(camera, self.now, self.now, {camera: number}, self.maybe_fault())
                    self.answers.append(events.FramesCaptured(number, capture))
                case events.InspectPart():
                    assert action.frames == {"a": number, "b": number}
                    self.answers.append(events.PartInspected(number, self.chance.choice([GOOD, BAD, MENDABLE]), {}))
                case events.CheckLight():
                    self.answers.append(events.LightChecked(number, action.controller, self.maybe_fault()))
                case events.WriteRecord(record) if record.provisional:
                    self.answers.append(events.RecordCommitted(number))
        for number in [*self.parts][-12:]:
            self.states.setdefault(number, []).append(STATES.index(type(self.parts[number].state)))


def require_complete_inspection(finish, before):
    record = finish.record
    assert (record.purpose, record.result.verdict) == ("production", record.sent)
    assert {each.capture.camera for each in before if isinstance(each, events.FramesCaptured)} == {"a", "b"}
    assert {each.controller for each in before if isinstance(each, events.LightChecked)} == {"a", "b"}
    assert not any(each.fault for each in before if isinstance(each, events.LightChecked))
    assert not any(each.capture.fault for each in before if isinstance(each, events.FramesCaptured))
    assert [each.entry.sent for each in before if isinstance(each, events.WriteRecord)] == [record.sent]
    assert events.RecordCommitted(record.number) in before


@pytest.mark.parametrize("seed", range(5))
def test_each_part_gets_one_verdict_and_passes_only_after_every_step_in_time(seed):
    line, sent = RandomLine(seed), Counter()
    for _ in range(3000):
        line.step()
    line.now += DEADLINE_MS + 1
    line.handle(events.TimePassed())
    assert line.tracker.is_empty and len(line.history) == line.tracker.parts_started
    for history in line.history.values():
        times, items = zip(*history, strict=True)
        [at] = [n for n, item in enumerate(items) if isinstance(item, events.FinishPart)]
        record = items[at].record
        later = [item.entry for item in items[at:] if isinstance(item, events.WriteRecord)]
        assert {(each.sent, each.sent_reason, each.provisional) for each in later} == {
            (record.sent, record.sent_reason, False)
        }
        if record.sent in (Verdict.ACCEPT, Verdict.REWORK):
            assert times[at] - times[0] <= DEADLINE_MS
            require_complete_inspection(items[at], items[:at])
        sent[record.sent] += 1
    assert sent.keys() == set(Verdict)
    assert all(a <= b for states in line.states.values() for a, b in pairwise(states)), "a state went back"
    assert {state for states in line.states.values() for state in states} == set(range(len(STATES)))
