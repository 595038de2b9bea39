"""Noting in a part's record that the PLC refused it."""

import sqlite3

from station.domain.plc_interface import REPORT_RANGE
from station.store.records.entries import RefusalReport
from station.system.timestamps import stored_time

RECORDS_SEARCHED = 1000
"""This is far more than the parts on a belt, and less than the trigger numbers that a report tells apart."""


def store_plc_refusal(connection: sqlite3.Connection, report: RefusalReport) -> None:
    """Makes the part's accept or rework count as a fault. A reject went to the right place, and is not changed.

    The part is searched among the records, because the report may come after a restart. The feed may have given out the
    record already, so it gets a correction.
    """
    changed = connection.execute(
        f"""
        UPDATE parts SET plc_refusal = ?, fault = 1 WHERE +outcome IN ('accept', 'rework') AND id = (
            SELECT id FROM parts WHERE id > (SELECT max(id) FROM parts) - {RECORDS_SEARCHED}
            AND run AND run % {REPORT_RANGE} = ? AND trigger_number % {REPORT_RANGE} = ? ORDER BY id DESC LIMIT 1)
        RETURNING id""",
        (report.code, report.run, report.trigger),
    )
    for (record,) in changed.fetchall():
        connection.execute(
            "INSERT INTO gaps (session, time, cause, corrects) VALUES ((SELECT max(id) FROM sessions), ?, ?, ?)",
            (stored_time(), f"the PLC refused record {record}", record),
        )
