"""The tables of the audit database. To change them, add a migration. Never rename or edit a released one.

Older software ignores a topic that it does not know, but it refuses the whole file if a topic that it knows has a new
migration. So a new table gets a new topic, and a new column gets a migration in the topic of its table.
"""

from sqlite_utils import Database, Migrations

AUDIT_TOPICS = (
    AUDIT_TRAIL_TOPIC := Migrations("audit"),
    CALIBRATIONS_TOPIC := Migrations("calibrations"),
    CURSORS_TOPIC := Migrations("cursors"),
    FIRST_RUN_TOPIC := Migrations("first_run"),
    KNOWN_BAD_PARTS_TOPIC := Migrations("known_bad_parts"),
    MARKS_TOPIC := Migrations("marks"),
    MASTER_CHECKS_TOPIC := Migrations("master_checks"),
    RECIPE_FILES_TOPIC := Migrations("recipe_files"),
    RELEASES_TOPIC := Migrations("releases"),
    SHIFTS_TOPIC := Migrations("shifts"),
    USERS_TOPIC := Migrations("users"),
)


@AUDIT_TRAIL_TOPIC()
def create_audit(db: Database) -> None:
    db.execute("""
        CREATE TABLE audit (
            id INTEGER PRIMARY KEY,
            time TEXT NOT NULL,
            who TEXT NOT NULL,
            via TEXT NOT NULL,
            action TEXT NOT NULL,
            subject TEXT NOT NULL,
            before TEXT NOT NULL,
            after TEXT NOT NULL
        )""")
    for event in ("UPDATE", "DELETE"):
        db.execute(f"""
            CREATE TRIGGER audit_refuses_{event.lower()} BEFORE {event} ON audit
            BEGIN SELECT RAISE(ABORT, 'the audit trail can only be added to'); END""")


@CALIBRATIONS_TOPIC()
def create_calibrations(db: Database) -> None:
    db.execute("""
        CREATE TABLE calibrations (
            name TEXT NOT NULL,
            number INTEGER NOT NULL,
            time TEXT NOT NULL,
            who TEXT NOT NULL,
            via TEXT NOT NULL,
            version TEXT,
            note TEXT NOT NULL,
            content BLOB,
            PRIMARY KEY (name, number)
        )""")


@CURSORS_TOPIC()
def create_cursors(db: Database) -> None:
    db.execute("CREATE TABLE cursors (consumer TEXT PRIMARY KEY, trail TEXT NOT NULL)")


@FIRST_RUN_TOPIC()
def create_first_run(db: Database) -> None:
    db.execute("CREATE TABLE first_run (id INTEGER PRIMARY KEY, time TEXT NOT NULL)")


@KNOWN_BAD_PARTS_TOPIC()
def create_known_bad_parts(db: Database) -> None:
    db.execute("""
        CREATE TABLE known_bad_parts (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            time TEXT NOT NULL,
            recipe TEXT NOT NULL,
            pixels TEXT NOT NULL,
            name TEXT NOT NULL,
            part TEXT NOT NULL,
            images TEXT NOT NULL,
            cameras TEXT NOT NULL,
            simulated INTEGER NOT NULL,
            stopped INTEGER NOT NULL,
            UNIQUE (recipe, pixels)
        )""")


@MARKS_TOPIC()
def create_marks(db: Database) -> None:
    db.execute("""
        CREATE TABLE marks (
            key TEXT PRIMARY KEY,
            part_time TEXT NOT NULL,
            recipe TEXT NOT NULL,
            verdict TEXT NOT NULL,
            class TEXT NOT NULL,
            view TEXT NOT NULL,
            outlined INTEGER NOT NULL,
            who TEXT NOT NULL,
            time TEXT NOT NULL
        )""")


@MASTER_CHECKS_TOPIC()
def create_master_checks(db: Database) -> None:
    db.execute("""
        CREATE TABLE master_checks (
            id INTEGER PRIMARY KEY,
            time TEXT NOT NULL,
            recipe TEXT NOT NULL,
            recipe_version TEXT NOT NULL,
            outcome TEXT NOT NULL,
            actor TEXT NOT NULL,
            after_part INTEGER NOT NULL,
            after_time TEXT NOT NULL,
            results TEXT NOT NULL
        )""")


@RECIPE_FILES_TOPIC()
def create_recipe_files(db: Database) -> None:
    db.execute("""
        CREATE TABLE recipe_files (
            id INTEGER PRIMARY KEY,
            recipe TEXT NOT NULL,
            time TEXT NOT NULL,
            who TEXT NOT NULL,
            version TEXT NOT NULL,
            text BLOB NOT NULL
        )""")
    db.execute("CREATE INDEX recipe_files_by_recipe ON recipe_files (recipe)")


@RELEASES_TOPIC()
def create_releases(db: Database) -> None:
    db.execute("""
        CREATE TABLE releases (
            id INTEGER PRIMARY KEY,
            time TEXT NOT NULL,
            who TEXT NOT NULL,
            recipe TEXT NOT NULL,
            version TEXT NOT NULL,
            setup TEXT NOT NULL,
            reason TEXT NOT NULL,
            limits TEXT NOT NULL
        )""")
    db.execute("""
        CREATE TABLE released_versions (
            release INTEGER NOT NULL REFERENCES releases,
            version TEXT NOT NULL,
            PRIMARY KEY (release, version)
        )""")


@RELEASES_TOPIC()
def create_failed_reviews(db: Database) -> None:
    db.execute("""
        CREATE TABLE failed_reviews (
            id INTEGER PRIMARY KEY,
            time TEXT NOT NULL,
            recipe TEXT NOT NULL,
            judge TEXT NOT NULL,
            after_release INTEGER NOT NULL,
            detail TEXT NOT NULL,
            aims TEXT NOT NULL,
            wrong TEXT NOT NULL
        )""")


@RELEASES_TOPIC()
def create_withdrawals(db: Database) -> None:
    db.execute("""
        CREATE TABLE withdrawals (
            release INTEGER PRIMARY KEY REFERENCES releases,
            time TEXT NOT NULL,
            who TEXT NOT NULL,
            reason TEXT NOT NULL,
            failed INTEGER NOT NULL
        )""")


@RELEASES_TOPIC()
def add_failed_by_known_bad(db: Database) -> None:
    db.execute("ALTER TABLE failed_reviews ADD COLUMN by_known_bad INTEGER NOT NULL DEFAULT 0")


@SHIFTS_TOPIC()
def create_shifts(db: Database) -> None:
    db.execute("CREATE TABLE shifts (id INTEGER PRIMARY KEY, since TEXT NOT NULL, shifts TEXT NOT NULL)")


@USERS_TOPIC()
def create_users(db: Database) -> None:
    db.execute("CREATE TABLE users (key TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL, hash TEXT NOT NULL)")
    db.execute("CREATE TABLE logins (token TEXT PRIMARY KEY, user TEXT NOT NULL, time REAL NOT NULL)")
    db.execute("CREATE TABLE attempts (name TEXT NOT NULL, source TEXT NOT NULL, time REAL NOT NULL)")
    db.execute("CREATE TABLE familiar (user TEXT NOT NULL, source TEXT NOT NULL, PRIMARY KEY (user, source))")
