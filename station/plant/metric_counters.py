"""The metrics' counters. They are counted from the records at each scrape, so no restart loses or repeats a part."""

import sqlite3
from collections import Counter

from pydantic import BaseModel

from station.config import StationContext
from station.domain import Reason
from station.plant.state_files import read_state_file, write_state_file
from station.store.records import (
    IS_CONFIRMED,
    POSITION_STEP,
    RECORDS_SEARCHED,
    FeedCursor,
    cursor_at_end,
    final_reason,
    last_ids_read,
    open_records,
)

BOUNDS_MS = (5, 10, 20, 35, 50, 75, 100, 150, 200, 300, 500, 750, 1000, 2000, 5000)
MAX_PER_SCRAPE = 20_000

_BUCKET = "CASE " + " ".join(f"WHEN ms <= {ms} THEN {n}" for n, ms in enumerate(BOUNDS_MS)) + " ELSE -1 END"
_PARTS = f"""
    SELECT outcome, reason, offered_reason, refused, {_BUCKET} AS bucket,
        count(*) AS parts, count(ms) AS timed, total(ms) AS ms
    FROM (SELECT iif(plc_refusal OR {IS_CONFIRMED}, outcome, 'unconfirmed') AS outcome, reason, offered_reason,
        plc_refusal != 0 AS refused, iif(number < {POSITION_STEP}, json_extract(timings, '$.total'), NULL) AS ms
        FROM parts WHERE id > ? AND id <= ?)
    GROUP BY 1, 2, 3, 4, 5"""
_REFUSED = f"""
    SELECT id, iif({IS_CONFIRMED}, offered, 'unconfirmed') FROM parts WHERE id > ? AND id <= ? AND plc_refusal"""
_GAPS = "SELECT count(*), coalesce(sum(count), 0) FROM gaps WHERE id > ? AND id <= ? AND corrects IS NULL"


class MetricCounters(BaseModel):
    """The counts of all records up to `cursor`. They are kept in metrics.json between scrapes.

    `buckets` counts triggers by their index in BOUNDS_MS, with -1 for slower ones. It is not cumulative.
    The PLC may refuse a part that was already counted, but a counter must never go down. So `overcounted` holds such
    parts, by outcome, until as many later parts have been left out. `refused` lists the refused records that are known
    after record `refused_after`.
    """

    cursor: FeedCursor = FeedCursor()
    outcomes: Counter[str] = Counter()
    faults: Counter[str] = Counter()
    buckets: Counter[int] = Counter()
    total_ms: float = 0
    gaps: int = 0
    unrecorded: int = 0
    overcounted: Counter[str] = Counter()
    refused: list[int] = []
    refused_after: int = 0


def update_counters(context: StationContext) -> MetricCounters:
    """Adds the records since the last scrape. If there are more than `MAX_PER_SCRAPE`, only the newest count."""
    path = context.database.with_name("metrics.json")
    counts, newest = read_state_file(path, MetricCounters) or MetricCounters(), cursor_at_end(context)
    before = counts.model_copy(deep=True)
    _count_up_to(context, counts, newest)
    if counts != before:
        write_state_file(path, counts)
    return counts


def _count_up_to(context: StationContext, counts: MetricCounters, newest: FeedCursor) -> None:
    with open_records(context) as connection:
        (part, gap), (last_part, last_gap) = (last_ids_read(connection, each) for each in (counts.cursor, newest))
        rows = connection.execute(_PARTS, (max(part, last_part - MAX_PER_SCRAPE), last_part)).fetchall()
        gaps, unrecorded = connection.execute(_GAPS, (max(gap, last_gap - MAX_PER_SCRAPE), last_gap)).fetchone()
        _count_late_refusals(connection, counts, part, last_part)
    counts.cursor, counts.gaps, counts.unrecorded = newest, counts.gaps + gaps, counts.unrecorded + unrecorded
    for row in rows:
        left_out = min(row["parts"], counts.overcounted[row["outcome"]])
        counts.overcounted[row["outcome"]] -= left_out
        counts.outcomes[row["outcome"]] += row["parts"] - left_out
        if row["outcome"] == "fault":
            computed, sent = (Reason[row[column].upper()] for column in ("reason", "offered_reason"))
            counts.faults[final_reason(computed, sent, row["refused"]).slug] += row["parts"]
        if row["outcome"] not in ("master", "capture"):
            counts.buckets[row["bucket"]] += row["timed"]
            counts.total_ms += row["ms"]


def _count_late_refusals(connection: sqlite3.Connection, counts: MetricCounters, counted: int, last: int) -> None:
    """Counts new refusals of parts that earlier scrapes counted, up to record `counted`. This scrape ends at `last`."""
    after = max(counts.refused_after, counted - RECORDS_SEARCHED)
    for record, outcome in connection.execute(_REFUSED, (after, counted)):
        if record not in counts.refused:
            counts.overcounted[outcome] += 1
            counts.outcomes["fault"] += 1
            counts.faults[Reason.PLC_REFUSED.slug] += 1
    counts.refused_after = max(0, last - RECORDS_SEARCHED)
    counts.refused = [record for record, _ in connection.execute(_REFUSED, (counts.refused_after, last))]
