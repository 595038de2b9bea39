"""The tables of the records database. To change them, add a migration. Never rename or edit a released one."""

import sqlite3

from sqlite_utils import Database, Migrations

RECORDS_MIGRATIONS = Migrations("station")


@RECORDS_MIGRATIONS()
def create_tables(db: Database) -> None:
    db.execute("""
        CREATE TABLE sessions (
            id INTEGER PRIMARY KEY,
            started TEXT NOT NULL,
            stopped TEXT,
            software TEXT NOT NULL,
            simulated INTEGER NOT NULL
        )""")
    db.execute("""
        CREATE TABLE parts (
            id INTEGER PRIMARY KEY,
            session INTEGER NOT NULL REFERENCES sessions,
            number INTEGER NOT NULL,
            time TEXT NOT NULL,
            run INTEGER NOT NULL,
            trigger_number INTEGER NOT NULL,
            part_id INTEGER NOT NULL,
            serial TEXT NOT NULL,
            verdict TEXT NOT NULL,
            reason TEXT NOT NULL,
            detail TEXT NOT NULL,
            offered TEXT NOT NULL,
            offered_reason TEXT NOT NULL,
            fault INTEGER NOT NULL,
            score REAL,
            defects TEXT NOT NULL,
            timings TEXT NOT NULL,
            recipe TEXT NOT NULL,
            recipe_number INTEGER NOT NULL,
            recipe_version TEXT NOT NULL,
            model_versions TEXT NOT NULL,
            calibration_versions TEXT NOT NULL,
            UNIQUE (session, number)
        )""")
    db.execute("CREATE INDEX parts_by_part_id ON parts (part_id)")
    db.execute("""
        CREATE TABLE gaps (
            id INTEGER PRIMARY KEY,
            session INTEGER NOT NULL REFERENCES sessions,
            time TEXT NOT NULL,
            count INTEGER,
            cause TEXT NOT NULL
        )""")
    db.execute("CREATE TABLE memory (name TEXT PRIMARY KEY, value NOT NULL)")


@RECORDS_MIGRATIONS()
def add_purpose_and_stamp(db: Database) -> None:
    """A session's stamp identifies its parts outside this file. Row IDs repeat when a file is replaced."""
    db.execute("ALTER TABLE sessions ADD COLUMN stamp TEXT NOT NULL DEFAULT ''")
    db.execute("UPDATE sessions SET stamp = lower(hex(randomblob(8)))")
    db.execute("CREATE INDEX sessions_by_stamp ON sessions (stamp)")
    db.execute("ALTER TABLE parts ADD COLUMN purpose TEXT NOT NULL DEFAULT 'production'")
    db.execute("""
        ALTER TABLE parts ADD COLUMN outcome TEXT GENERATED ALWAYS AS (
            CASE WHEN purpose != 'production' THEN purpose WHEN fault THEN 'fault' ELSE offered END
        ) VIRTUAL""")


@RECORDS_MIGRATIONS()
def add_search_and_counts(db: Database) -> None:
    """Triggers keep two tables in step with `parts`, so that no search or count has to read all parts."""
    db.execute("CREATE INDEX parts_by_outcome ON parts (outcome, time)")
    db.execute("CREATE INDEX parts_by_serial ON parts (serial) WHERE serial != ''")
    db.execute("""
        CREATE TABLE part_classes (
            class TEXT, outcome TEXT, time TEXT, id INTEGER, PRIMARY KEY (class, outcome, time, id)
        ) WITHOUT ROWID""")
    db.execute("""
        CREATE TABLE part_counts (
            minute TEXT, recipe TEXT, outcome TEXT, count INTEGER NOT NULL, PRIMARY KEY (minute, recipe, outcome)
        ) WITHOUT ROWID""")
    db.execute("""
        INSERT INTO part_classes SELECT DISTINCT json_extract(value, '$.class'), outcome, time, parts.id
        FROM parts, json_each(defects) WHERE defects != '[]' ORDER BY 1, 2, 3, 4""")
    db.execute(
        "INSERT INTO part_counts SELECT substr(time, 1, 16), recipe, outcome, count(*) FROM parts GROUP BY 1, 2, 3"
    )
    add = """
        INSERT INTO part_classes SELECT DISTINCT json_extract(value, '$.class'), NEW.outcome, NEW.time, NEW.id
        FROM json_each(NEW.defects);
        INSERT INTO part_counts VALUES (substr(NEW.time, 1, 16), NEW.recipe, NEW.outcome, 1)
        ON CONFLICT (minute, recipe, outcome) DO UPDATE SET count = count + 1;"""
    remove = """
        DELETE FROM part_classes WHERE outcome = OLD.outcome AND time = OLD.time AND id = OLD.id
        AND class IN (SELECT json_extract(value, '$.class') FROM json_each(OLD.defects));
        UPDATE part_counts SET count = count - 1
        WHERE minute = substr(OLD.time, 1, 16) AND recipe = OLD.recipe AND outcome = OLD.outcome;"""
    for event, statements in (("INSERT", add), ("UPDATE", remove + add), ("DELETE", remove)):
        db.execute(f"CREATE TRIGGER parts_{event.lower()} AFTER {event} ON parts BEGIN {statements} END")


@RECORDS_MIGRATIONS()
def add_feed_and_retention(db: Database) -> None:
    """Reads no part, so it is quick. Earlier rows get no `token` or `sequence`, and stay out of the feed."""
    for table, column in (
        ("parts", "decision TEXT"),
        ("parts", "cameras TEXT NOT NULL DEFAULT '{}'"),
        ("parts", "frames_due INTEGER NOT NULL DEFAULT 0"),
        ("sessions", "token TEXT"),
        ("sessions", "after_sequence INTEGER"),
        ("sessions", "open_from INTEGER"),
        ("gaps", "after_part INTEGER"),
        ("gaps", "sequence INTEGER"),
    ):
        db.execute(f"ALTER TABLE {table} ADD COLUMN {column}")
    db.execute("CREATE INDEX sessions_by_token ON sessions (token)")
    db.execute("CREATE INDEX sessions_by_sequence ON sessions (after_sequence)")
    db.execute("CREATE INDEX gaps_by_sequence ON gaps (sequence)")
    db.execute("CREATE INDEX gaps_by_part ON gaps (after_part)")
    db.execute("CREATE INDEX gaps_by_time ON gaps (time)")
    db.execute("""
        CREATE TABLE dropped (
            day TEXT NOT NULL,
            why TEXT NOT NULL,
            parts INTEGER NOT NULL,
            first_id INTEGER NOT NULL,
            last_id INTEGER NOT NULL,
            first_time TEXT NOT NULL,
            last_time TEXT NOT NULL,
            PRIMARY KEY (day, why)
        ) WITHOUT ROWID""")
    newest = "(SELECT coalesce(max(id), 0) FROM parts) + (SELECT coalesce(max(id), 0) FROM gaps)"
    db.execute(f"""
        CREATE TRIGGER sessions_insert AFTER INSERT ON sessions BEGIN
        UPDATE sessions SET token = lower(hex(randomblob(8))), after_sequence = {newest} WHERE id = NEW.id; END""")
    db.execute(f"""
        CREATE TRIGGER gaps_insert AFTER INSERT ON gaps BEGIN
        UPDATE gaps SET sequence = {newest}, after_part = {newest} - NEW.id WHERE id = NEW.id; END""")
    # The counts outlive the records, so that an old shift keeps its yield.
    db.execute("DROP TRIGGER parts_delete")
    db.execute("""
        CREATE TRIGGER parts_delete AFTER DELETE ON parts WHEN OLD.defects != '[]' BEGIN
        DELETE FROM part_classes WHERE outcome = OLD.outcome AND time = OLD.time AND id = OLD.id
        AND class IN (SELECT json_extract(value, '$.class') FROM json_each(OLD.defects)); END""")


@RECORDS_MIGRATIONS()
def add_meas_id(db: Database) -> None:
    db.execute("ALTER TABLE parts ADD COLUMN meas_id TEXT NOT NULL DEFAULT ''")


@RECORDS_MIGRATIONS()
def add_timeline(db: Database) -> None:
    """Adds the tables of `timeline.py`. It reads only a few parts."""
    db.execute("CREATE TABLE running_time (id INTEGER PRIMARY KEY, seconds REAL NOT NULL, last_id INTEGER NOT NULL)")
    db.execute("CREATE TABLE clock_changes (first_id INTEGER PRIMARY KEY)")
    find_clock_changes(db.conn)


def find_clock_changes(connection: sqlite3.Connection) -> None:
    """The clock can have changed only between sessions, where a gap says so, or where records have been dropped."""
    connection.execute("""
        INSERT OR IGNORE INTO clock_changes SELECT id FROM parts AS own WHERE id IN (
            SELECT (SELECT min(id) FROM (SELECT id FROM parts WHERE session = sessions.id ORDER BY number LIMIT 20))
            FROM sessions
            UNION SELECT after_part + value FROM gaps, json_each('[-9,-8,-7,-6,-5,-4,-3,-2,-1,0,1,2]') WHERE count = 0
            UNION SELECT id FROM parts WHERE id <= (SELECT max(last_id) + 1 FROM dropped))
        AND time < (SELECT time FROM parts WHERE id < own.id ORDER BY id DESC LIMIT 1)""")


@RECORDS_MIGRATIONS()
def add_plc_refusal_and_unconfirmed_counts(db: Database) -> None:
    """Only its record shows that a part is unconfirmed, so its count moves when that is deleted."""
    db.execute("ALTER TABLE parts ADD COLUMN plc_refusal INTEGER NOT NULL DEFAULT 0")
    db.execute("CREATE INDEX sessions_left_open ON sessions (open_from) WHERE open_from NOT NULL")
    db.execute("""
        CREATE TRIGGER parts_delete_unconfirmed AFTER DELETE ON parts
        WHEN OLD.outcome IN ('accept', 'rework') AND OLD.id >= (SELECT open_from FROM sessions WHERE id = OLD.session)
        BEGIN
        UPDATE part_counts SET count = count - 1
        WHERE minute = substr(OLD.time, 1, 16) AND recipe = OLD.recipe AND outcome = OLD.outcome;
        INSERT INTO part_counts VALUES (substr(OLD.time, 1, 16), OLD.recipe, 'unconfirmed', 1)
        ON CONFLICT (minute, recipe, outcome) DO UPDATE SET count = count + 1; END""")


@RECORDS_MIGRATIONS()
def add_corrections(db: Database) -> None:
    """A row of `gaps` that names a record is not a gap. It gives that record's correction a place in the feed."""
    db.execute("ALTER TABLE gaps ADD COLUMN corrects INTEGER")


@RECORDS_MIGRATIONS()
def add_measurements_codes_and_positions(db: Database) -> None:
    """Reads no part, so it is quick. A new index would read them all, so the PLC's serials get a table instead."""
    for column in ("measurements TEXT", "codes TEXT", "plc_serial TEXT", "position TEXT"):
        db.execute(f"ALTER TABLE parts ADD COLUMN {column}")
    db.execute("CREATE TABLE plc_serials (serial TEXT, id INTEGER, PRIMARY KEY (serial, id)) WITHOUT ROWID")
    add = "INSERT INTO plc_serials SELECT NEW.plc_serial, NEW.id WHERE NEW.plc_serial != '';"
    remove = "DELETE FROM plc_serials WHERE serial = OLD.plc_serial AND id = OLD.id;"
    for name, event, statements in (
        ("insert", "INSERT", add),
        ("update", "UPDATE OF plc_serial", remove + add),
        ("delete", "DELETE", remove),
    ):
        db.execute(f"CREATE TRIGGER plc_serials_{name} AFTER {event} ON parts BEGIN {statements} END")
