import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.store.audit.feed_cursors import load_cursor, save_cursor
from station.store.records import feed
from station.store.records.entries import RecordGap
from station.store.records.feed import DroppedItem, FeedCursor, PartItem
from station.store.records.reading import query_records
from station.store.retention import expiry
from tests.kit import eventually
from tests.line.running import BAD, running, write_station
from tests.store.made_records import PITTED, Session, station_at


def final(record, late=False):
    changes = {"sent": Verdict.REJECT, "sent_reason": Reason.DEADLINE} if late else {}
    return replace(record, provisional=False, **changes)


def summary(items):
    return [(item.sequence, (said := item.as_json()).get("offered", said["kind"])) for item in items]


def copy_of(context):
    copy = sqlite3.connect(":memory:")
    with closing(sqlite3.connect(context.database)) as source:
        source.backup(copy)
    return copy


def put_back(context, copy):
    for file in context.database.parent.glob("records.sqlite*"):
        file.unlink()
    with closing(sqlite3.connect(context.database)) as target:
        copy.backup(target)


def test_nothing_passes_an_accept_until_its_offer_is_known(tmp_path):
    line = Session(context := station_at(tmp_path))
    first, second = line.add(provisional=True), line.add(provisional=True)
    line.add(result=PITTED)
    line.store.write([RecordGap(2, "jump"), final(second)])
    assert feed.read_feed(context, FeedCursor()) == [] and feed.feed_backlog(context, FeedCursor()) == 0
    before = feed.cursor_at_end(context)
    line.store.write([final(first, late=True)])
    items = feed.read_feed(context, before)
    assert summary(items) == [(1, "reject"), (2, "accept"), (3, "reject"), (4, "gap")]
    assert (
        feed.feed_backlog(context, items[0].cursor) == 3 and feed.read_feed(context, feed.cursor_at_end(context)) == []
    )


def test_an_accept_that_a_kill_left_open_is_never_given_as_one(tmp_path):
    line = Session(context := station_at(tmp_path))
    line.add()
    line.add(provisional=True)
    line.add(result=PITTED)
    Session(context).add()
    items = feed.read_feed(context, FeedCursor())
    assert summary(items) == [(1, "accept"), (2, "unknown"), (3, "reject"), (4, "gap"), (5, "accept")]
    assert not items[1].part.confirmed and items[1].as_json()["outcome"] == "unknown"


def test_only_a_mere_confirmation_goes_unflushed(tmp_path):
    line, statements = Session(station_at(tmp_path)), []
    line.store._connection.set_trace_callback(statements.append)

    def durability(*entries):
        statements.clear()
        line.store.write(entries)
        before = statements[: statements.index("BEGIN ")]
        return next(each for each in reversed(before) if "synchronous" in each).split()[-1]

    parts = [line.add(provisional=True) for _ in range(3)]
    assert durability(final(parts[0])) == "NORMAL"
    assert durability(final(parts[1], late=True)) == "FULL"
    assert durability(final(parts[2]), replace(parts[2], number=4)) == "FULL"
    assert durability(final(parts[2])) == "FULL"


def test_a_correction_that_the_disk_refused_keeps_the_feed_waiting(tmp_path):
    line = Session(context := station_at(tmp_path))
    part = line.add(provisional=True)
    line.store._connection.execute("PRAGMA max_page_count = 1")
    with pytest.raises(Fault):
        line.store.write([final(part, late=True), RecordGap(1, "x" * 50_000)])
    assert feed.read_feed(context, FeedCursor()) == []
    line.store.write([final(part, late=True)])
    assert summary(feed.read_feed(context, FeedCursor())) == [(1, "reject")]


def test_a_new_file_starts_the_feed_anew(tmp_path):
    line = Session(context := station_at(tmp_path))
    line.add(5)
    save_cursor(context, "mqtt", feed.read_feed(context, FeedCursor())[-1].cursor)
    line.store.close()
    context.database.unlink()
    Session(context).add(2)
    assert summary(feed.read_feed(context, load_cursor(context, "mqtt"))) == [(1, "accept"), (2, "accept")]


def test_the_feed_goes_on_when_the_file_is_removed_under_the_line(tmp_path):
    line = Session(context := station_at(tmp_path))
    line.add(5)
    cursor = feed.read_feed(context, FeedCursor())[-1].cursor
    for file in context.database.parent.glob("records.sqlite*"):
        file.unlink()
    line.add(2)
    assert summary(feed.read_feed(context, cursor)) == [(6, "gap"), (7, "accept"), (8, "accept")]


class Plant:
    """A line that is killed, restored, late and pruned at random, and a consumer of any pace."""

    def __init__(self, context, chance):
        self.context, self.chance, self.line = context, chance, Session(context)
        self.waiting, self.offered, self.got, self.cursor, self.sequence = [], set(), [], FeedCursor(), 0
        self.back_up()

    def accept(self):
        self.waiting.append(self.line.add(provisional=True))

    def offer(self):
        if self.waiting:
            part, late = self.waiting.pop(self.chance.randrange(len(self.waiting))), self.chance.random() < 0.3
            self.offered |= set() if late else {f"{self.line.store.stamp}-{part.number}"}
            self.line.store.write([final(part, late)])

    def reject(self):
        self.line.add(self.chance.randint(1, 9), PITTED)

    def gap(self):
        self.line.store.write([RecordGap(1, "jump")] * self.chance.randint(1, 3))

    def drop(self):
        if batch := expiry.batch_over_age_limit(self.context, expiry.AgeCutoff(2**62), []):
            self.line.store.delete(batch)

    def back_up(self):
        self.copy = copy_of(self.context)

    def kill(self):
        self.line.store.close()
        self.line, self.waiting = Session(self.context), []

    def restore(self):
        self.line.store.close()
        put_back(self.context, self.copy)
        self.sequence = None
        self.kill()

    def consume(self):
        for item in (items := feed.read_feed(self.context, self.cursor, self.chance.randint(1, 12))):
            assert self.sequence in (None, item.sequence - (item.count if isinstance(item, DroppedItem) else 1))
            assert item.as_json().get("offered") != "accept" or item.id in self.offered
            assert isinstance(item, DroppedItem) or item.id not in {each.id for each in self.got}
            self.got.append(item)
            self.cursor, self.sequence = item.cursor, item.sequence
        return items


@pytest.mark.parametrize("seed", range(4))
def test_a_consumer_misses_nothing_and_believes_no_false_accept(tmp_path, seed):
    plant = Plant(context := station_at(tmp_path), chance := random.Random(seed))
    weights = {"accept": 3, "offer": 4, "reject": 2, "gap": 1, "consume": 3, "kill": 1, "back_up": 1, "restore": 1}
    for action in chance.choices([*weights, "drop"], [*weights.values(), seed % 2], k=100):
        getattr(plant, action)()
    plant.kill()
    while plant.consume():
        pass
    stored = [item for item in feed.read_feed(context, FeedCursor(), 9999) if isinstance(item, PartItem)]
    assert [item.part.id for item in stored] == plant.line.ids != []
    # A restore may bring back what the consumer was told had been dropped.
    holes = [item for item in plant.got if isinstance(item, DroppedItem)]
    for item in stored:
        is_in_a_hole = any(0 <= hole.sequence - item.sequence < hole.count for hole in holes)
        assert is_in_a_hole or item.id in {each.id for each in plant.got}


@pytest.mark.realtime
def test_an_idle_line_confirms_its_last_accept_and_records_its_camera(tmp_path):
    with running(context := write_station(tmp_path)) as rig:
        assert [rig.part(BAD)[0], rig.part()[0], rig.part()[0]] == [Verdict.REJECT, Verdict.ACCEPT, Verdict.ACCEPT]
        items = eventually(
            lambda: feed.feed_backlog(context, FeedCursor()) == 3 and feed.read_feed(context, FeedCursor())
        )
    assert summary(items) == [(1, "reject"), (2, "accept"), (3, "accept")]
    assert [item.part.cameras for item in items] == [{"top": "main"}] * 3
    assert items[0].part.result.decision.by == "rule"
    assert [row["frames_due"] for row in query_records(context.database, "SELECT frames_due FROM parts")] == [1, 1, 0]
