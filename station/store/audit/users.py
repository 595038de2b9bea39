"""Who may use the page, and the tables that hold them."""

from dataclasses import dataclass
from enum import StrEnum

from sqlite_utils import Database, Migrations

MIGRATIONS = Migrations("users")


class Role(StrEnum):
    OPERATOR = "operator"
    MAINTENANCE = "maintenance"
    ENGINEER = "engineer"


@dataclass(frozen=True)
class User:
    name: str
    role: Role


@MIGRATIONS()
def create_users(db: Database) -> None:
    db.execute("CREATE TABLE users (key TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL, hash TEXT NOT NULL)")
    db.execute("CREATE TABLE logins (token TEXT PRIMARY KEY, user TEXT NOT NULL, time REAL NOT NULL)")
    db.execute("CREATE TABLE attempts (name TEXT NOT NULL, source TEXT NOT NULL, time REAL NOT NULL)")
    db.execute("CREATE TABLE familiar (user TEXT NOT NULL, source TEXT NOT NULL, PRIMARY KEY (user, source))")
