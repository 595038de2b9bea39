"""The database's tables. A released migration is never edited: a change is a new one."""

from sqlite_utils import Database, Migrations

MIGRATIONS = Migrations("station")


@MIGRATIONS()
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
