"""Counting production for reports, in short reads whose time depends on the period and not on the file's size."""

import json
import sqlite3
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from time import monotonic
from typing import Any

from station.config import StationContext
from station.domain import Reason
from station.store.records.keys import POSITION_STEP, record_key, split_key
from station.store.records.reading import open_records
from station.store.records.search import stored_defect_classes
from station.store.records.stored_parts import IS_CONFIRMED, StoredPart, final_reason
from station.system import stored_time

REWORK_RETURNS_WITHIN = timedelta(hours=24)
_ONE_READ = timedelta(hours=1)
_ONE_CONNECTION_S = 0.2
_PARTS_IN_ONE_READ = 100
_READS_AT_ONCE = 4
_VERDICTS = ("accept", "reject", "rework")
_MOST_PASSES = 20

_Window = dict[str, Any]

_PRODUCTION = """
    FROM part_counts WHERE minute >= substr(:since, 1, 16) AND minute < substr(:until, 1, 16)
    AND outcome IN ('accept', 'reject', 'rework', 'fault', 'unconfirmed') AND count"""
_EDGE = f"SELECT minute {_PRODUCTION} AND recipe = coalesce(:recipe, recipe) ORDER BY minute {{}} LIMIT 1"
_COUNTS = f"SELECT recipe, outcome, sum(count) {_PRODUCTION} GROUP BY 1, 2"
_FAULTS = """
    SELECT recipe, offered_reason, reason, plc_refusal != 0, count(*) FROM parts
    WHERE outcome = 'fault' AND time >= :since AND time < :until GROUP BY 1, 2, 3, 4"""
# Unconfirmed parts lie at the end of their session, and the next session's `after_sequence` is past that end.
_UNCONFIRMED = """
    SELECT recipe, outcome, defects FROM sessions AS own INDEXED BY sessions_left_open CROSS JOIN parts
    ON parts.id >= open_from AND +session = own.id
    AND parts.id <= coalesce((SELECT after_sequence FROM sessions WHERE id > own.id ORDER BY id LIMIT 1), 1 << 62)
    WHERE open_from NOT NULL AND +outcome IN ('accept', 'rework') AND +time >= :since AND +time < :until"""
# A decision names the class in its rule, as "{class: pit, verdict: ...". Without a rule, it names the defect by its
# place and score. Older records have no decision, and their detail begins "pit scores".
_STATED = "json_extract(decision, '$.stated')"
_DECIDING_CLASS = f"""CASE
    WHEN decision IS NULL THEN substr(detail, 1, instr(detail, ' scores ') - 1)
    WHEN {_STATED} != '' THEN substr(substr({_STATED}, 1, instr({_STATED}, ', verdict: ') - 1), length('{{class: ') + 1)
    ELSE (
        SELECT json_extract(value, '$.class') FROM json_each(defects)
        WHERE json_extract(value, '$.view', '$.region', '$.box') = json_extract(decision, '$.view', '$.region', '$.box')
        AND coalesce(json_extract(value, '$.score') = json_extract(decision, '$.readings[0].measured'), TRUE)
    ) END"""
_CAUSES = f"""
    SELECT recipe, outcome, reason,
        CASE WHEN reason IN ('defect', 'doubt', 'no_rule') THEN {_DECIDING_CLASS}
        WHEN reason = 'out_of_tolerance' THEN substr({_STATED}, 1, instr({_STATED}, ': ') - 1) END,
        json_group_array(id)
    FROM parts WHERE outcome IN ('reject', 'rework') AND time >= :since AND time < :until
    AND (outcome = 'reject' OR {IS_CONFIRMED}) GROUP BY 1, 2, 3, 4"""
_FOUND = """
    SELECT class, found.outcome, count(*) FROM part_classes AS found {}
    WHERE class IN (SELECT value FROM json_each(:classes)) AND found.outcome IN ('accept', 'reject', 'rework')
    AND found.time >= :since AND found.time < :until GROUP BY 1, 2"""
_OF_RECIPE = "CROSS JOIN parts ON parts.id = found.id AND recipe = :recipe"
_NEXT = "(SELECT id FROM parts WHERE {} AND id > sent.id AND +outcome IN {} ORDER BY id LIMIT 1)"
# All parts in a frame have the PLC's part ID and serial. Only a serial from a code is the part's own.
_SAME_POSITION = f"number / {POSITION_STEP} = sent.number / {POSITION_STEP}"
_SAME_SERIAL = f"serial = sent.serial AND serial != '' AND (sent.plc_serial NOT NULL OR {_SAME_POSITION})"
_RETURNS = f"""
    SELECT back.id, back.time, back.recipe, back.outcome, sent.time
    FROM parts AS sent CROSS JOIN parts AS back ON back.id = CASE
        WHEN sent.serial != '' THEN {_NEXT.format(_SAME_SERIAL, _VERDICTS)}
        WHEN sent.part_id THEN {_NEXT.format(f"part_id = sent.part_id AND {_SAME_POSITION}", _VERDICTS)} END
    WHERE sent.outcome = 'rework' AND sent.time >= :since AND sent.time < :until AND back.recipe = sent.recipe
    AND {IS_CONFIRMED.replace("parts.", "back.")}"""
_PASS_BEFORE = f"""
    SELECT parts.id, time, outcome, recipe, serial, stamp, number
    FROM parts CROSS JOIN sessions ON sessions.id = session
    WHERE part_id = ? AND parts.id < ? AND number / {POSITION_STEP} = ? / {POSITION_STEP} AND +outcome IN {_VERDICTS}
    ORDER BY parts.id DESC LIMIT 1"""


@dataclass(frozen=True)
class RejectCause:
    """Why parts were rejected or sent to rework. `kind` is the defect class or the measurement that decided."""

    outcome: str
    reason: str
    kind: str | None


@dataclass(frozen=True)
class CauseCounts:
    """Counts by cause, of `faults` by reason, and of defects `found` by class and outcome.

    `refused` has the record IDs of each recipe's rejects and reworks.
    """

    causes: Counter[RejectCause] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    found: Counter[tuple[str, str]] = field(default_factory=Counter)
    refused: defaultdict[str, "array[int]"] = field(default_factory=lambda: defaultdict(lambda: array("q")))


@dataclass(frozen=True)
class ProductionCounts:
    """The counts of production. `counts` has the parts by recipe and outcome, for each period asked for."""

    counts: list[Counter[tuple[str, str]]]
    grounds: CauseCounts


@dataclass(frozen=True)
class ReturnedPart:
    """A part that was inspected again after a rework."""

    time: datetime
    recipe: str
    outcome: str


@dataclass(frozen=True)
class StoredGap:
    """A note about triggers that have no record, as it is read back."""

    time: datetime
    count: int | None
    cause: str


@dataclass(frozen=True)
class StoredDefects:
    """The defects of one part, as they are stored."""

    id: int
    key: str
    recipe_version: str
    defects: list[dict[str, Any]]


def production_time_range(
    context: StationContext, since: datetime, until: datetime, recipe: str | None
) -> tuple[datetime, datetime] | None:
    """The whole minutes from the first production part in that period to the last one."""
    values = {"since": stored_time(since), "until": stored_time(until), "recipe": recipe}
    with open_records(context) as connection:
        first, last = (connection.execute(_EDGE.format(order), values).fetchone() for order in ("ASC", "DESC"))
    if not (first and last):
        return None
    return datetime.fromisoformat(f"{first[0]}Z"), datetime.fromisoformat(f"{last[0]}Z") + timedelta(minutes=1)


def count_outcomes(connection: sqlite3.Connection, window: _Window) -> Counter[tuple[str, str]]:
    """Counts production by recipe and outcome, from `since` to `until`. Here `unconfirmed` is an outcome too."""
    counts = Counter({(recipe, outcome): count for recipe, outcome, count in connection.execute(_COUNTS, window)})
    for recipe, outcome, _ in connection.execute(_UNCONFIRMED, window):
        counts[recipe, outcome] -= 1
        counts[recipe, "unconfirmed"] += 1
    return +counts


def count_empty_nests(connection: sqlite3.Connection, window: _Window, recipe: str | None) -> int:
    """Counts the empty nests from `since` to `until`. They are not parts, so no other count has them."""
    statement = """
        SELECT total(count) FROM part_counts WHERE minute >= substr(:since, 1, 16) AND minute < substr(:until, 1, 16)
        AND outcome = 'empty' AND recipe = coalesce(:recipe, recipe)"""
    return int(connection.execute(statement, window | {"recipe": recipe}).fetchone()[0])


def count_production(
    context: StationContext, periods: Sequence[tuple[datetime, datetime]], recipe: str | None
) -> ProductionCounts:
    """Counts periods of whole minutes. A part is in all of the counts or in none, also while the line runs."""
    result = ProductionCounts([Counter() for _ in periods], CauseCounts())
    wanted = {"recipe": recipe, "classes": json.dumps(stored_defect_classes(context))}

    def read(connection: sqlite3.Connection, index: int, window: _Window) -> None:
        counts = count_outcomes(connection, window)
        if own := {key: count for key, count in counts.items() if recipe in (None, key[0])}:
            result.counts[index].update(own)
            _add_causes(connection, window | wanted, result.grounds, among_others=own != counts)

    read_in_pieces(context, periods, read)
    return replace(result, grounds=replace(result.grounds, found=+result.grounds.found))


def returned_parts(context: StationContext, since: datetime, until: datetime) -> list[ReturnedPart]:
    """The parts that were inspected in that period, and whose previous verdict was a rework."""
    found = {}

    def read(connection: sqlite3.Connection, _: int, window: _Window) -> None:
        for record, time, recipe, outcome, sent in connection.execute(_RETURNS, window):
            back = datetime.fromisoformat(time)
            if since <= back < until and back - datetime.fromisoformat(sent) <= REWORK_RETURNS_WITHIN:
                found[record] = ReturnedPart(back, recipe, outcome)

    # These rows are scattered over the file, and a disk reads them faster when it gets several requests at once.
    first, step = since - REWORK_RETURNS_WITHIN, REWORK_RETURNS_WITHIN / _READS_AT_ONCE
    periods = [(first + n * step, first + (n + 1) * step) for n in range(_READS_AT_ONCE)] + [(since, until)]
    with ThreadPoolExecutor(len(periods)) as pool:
        list(pool.map(lambda period: read_in_pieces(context, [period], read), periods))
    return list(found.values())


def first_pass_key(context: StationContext, part: StoredPart) -> str:
    """The key of the first record of a part without a serial, from before any rework."""
    record, time, key = part.id, part.time, part.key
    with open_records(context) as connection:
        for _ in range(_MOST_PASSES if part.part_id else 0):
            row = connection.execute(_PASS_BEFORE, (part.part_id, record, int(split_key(part.key)[1]))).fetchone()
            if not row or (row["outcome"], row["recipe"], row["serial"]) != ("rework", part.recipe, ""):
                break
            if time - (sent := datetime.fromisoformat(row["time"])) > REWORK_RETURNS_WITHIN:
                break
            record, time, key = row["id"], sent, record_key(row["stamp"], row["number"])
    return key


def stored_gaps(context: StationContext, since: datetime, until: datetime) -> list[StoredGap]:
    statement = (
        "SELECT time, count, cause FROM gaps WHERE time >= ? AND time < ? AND corrects IS NULL ORDER BY time, id"
    )
    with open_records(context) as connection:
        rows = connection.execute(statement, (stored_time(since), stored_time(until))).fetchall()
    return [StoredGap(datetime.fromisoformat(time), count, cause) for time, count, cause in rows]


def records_deleted_until(context: StationContext) -> datetime | None:
    """The time of the newest record that retention has deleted. The counts of such records stay."""
    with open_records(context) as connection:
        (time,) = connection.execute("SELECT max(last_time) FROM dropped").fetchone()
    return datetime.fromisoformat(time) if time else None


def was_simulated(context: StationContext, since: datetime, until: datetime) -> bool:
    statement = f"""
        SELECT 1 FROM sessions WHERE simulated
        AND (SELECT time FROM parts WHERE session = sessions.id ORDER BY number LIMIT 1) < ?
        AND (SELECT time FROM parts WHERE session = sessions.id AND number < {POSITION_STEP}
            ORDER BY number DESC LIMIT 1) >= ?"""
    with open_records(context) as connection:
        return connection.execute(statement, (stored_time(until), stored_time(since))).fetchone() is not None


def stored_defects(context: StationContext, wanted: Sequence[int]) -> Iterator[StoredDefects]:
    """The defects of these records, in their order. A record that is deleted is left out."""
    statement = """
        SELECT parts.id, stamp, number, recipe_version, defects FROM json_each(?) AS wanted
        CROSS JOIN parts ON parts.id = wanted.value CROSS JOIN sessions ON sessions.id = session"""
    for start in range(0, len(wanted), _PARTS_IN_ONE_READ):
        with open_records(context) as connection:
            rows = connection.execute(statement, (json.dumps(wanted[start : start + _PARTS_IN_ONE_READ]),)).fetchall()
        for record, stamp, number, version, defects in rows:
            yield StoredDefects(record, record_key(stamp, number), version, json.loads(defects))


def read_in_pieces(
    context: StationContext,
    periods: Sequence[tuple[datetime, datetime]],
    read: Callable[[sqlite3.Connection, int, _Window], None],
) -> None:
    """Calls `read` with a period's index, in one transaction for each piece, as the log grows during each."""
    pieces: deque[tuple[int, _Window]] = deque()
    for index, (since, until) in enumerate(periods):
        while since < until:
            pieces.append(
                (index, {"since": stored_time(since), "until": stored_time(since := min(since + _ONE_READ, until))})
            )
    while pieces:
        with open_records(context) as connection:
            end = monotonic() + _ONE_CONNECTION_S
            while pieces:
                read(connection, *pieces.popleft())
                connection.commit()
                connection.execute("BEGIN")
                if monotonic() > end:
                    break


def _add_causes(connection: sqlite3.Connection, values: _Window, to: CauseCounts, *, among_others: bool) -> None:
    for recipe, sent_reason, computed_reason, refused, count in connection.execute(_FAULTS, values):
        if values["recipe"] in (None, recipe):
            to.faults[final_reason(Reason[computed_reason.upper()], Reason[sent_reason.upper()], refused).slug] += count
    for recipe, outcome, reason, kind, ids in connection.execute(_CAUSES, values):
        if values["recipe"] in (None, recipe):
            to.refused[recipe].extend(found := json.loads(ids))
            to.causes[RejectCause(outcome, reason, kind or None)] += len(found)
    for kind, outcome, count in connection.execute(_FOUND.format(_OF_RECIPE if among_others else ""), values):
        to.found[kind, outcome] += count
    for recipe, outcome, defects in connection.execute(_UNCONFIRMED, values):
        if values["recipe"] in (None, recipe):
            to.found.subtract((kind, outcome) for kind in {defect["class"] for defect in json.loads(defects)})
