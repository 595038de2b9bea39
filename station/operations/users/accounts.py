"""Adding, changing and removing the page's users."""

import sqlite3
import unicodedata

from werkzeug.security import generate_password_hash

from station.config import StationContext
from station.domain import PLC_ACTOR, STATION_ACTOR, Actor, OperationError
from station.store.audit import USERS_TOPIC, Role, User, insert_audit_entry, open_audit_database

MIN_PASSWORD = 8
MAX_PASSWORD = 200
MAX_USER_NAME = 40
MAX_USERS = 1000


def list_users(context: StationContext) -> list[User]:
    with open_audit_database(context, USERS_TOPIC) as connection:
        return [
            User(name, Role(role)) for name, role in connection.execute("SELECT name, role FROM users ORDER BY key")
        ]


def add_user(context: StationContext, actor: Actor, name: str, role: Role, password: str) -> User:
    user, hashed = User(checked_user_name(name), role), _hashed(name, password)
    with open_audit_database(context, USERS_TOPIC, write=True) as connection:
        if connection.execute("SELECT 1 FROM users WHERE key = ?", (user_key(name),)).fetchall():
            raise OperationError("user_exists", f"There is a user {user.name!r} already")
        if connection.execute("SELECT count(*) FROM users").fetchone()[0] >= MAX_USERS:
            raise OperationError("too_many_users", f"A station can have at most {MAX_USERS:,} users")
        connection.execute("INSERT INTO users VALUES (?, ?, ?, ?)", (user_key(name), user.name, role, hashed))
        insert_audit_entry(connection, actor, "user_added", user.name, None, {"role": role})
    return user


def user_named(context: StationContext, name: str) -> User:
    with open_audit_database(context, USERS_TOPIC) as connection:
        return _find(connection, name)


def set_password(context: StationContext, actor: Actor, name: str, password: str) -> User:
    hashed = _hashed(name, password)
    with open_audit_database(context, USERS_TOPIC, write=True) as connection:
        user = _find(connection, name)
        connection.execute("UPDATE users SET hash = ? WHERE key = ?", (hashed, user_key(name)))
        connection.execute("DELETE FROM attempts WHERE name = ?", (user_key(name),))
        _end_logins(connection, user)
        insert_audit_entry(connection, actor, "password_changed", user.name)
    return user


def set_role(context: StationContext, actor: Actor, name: str, role: Role) -> User:
    with open_audit_database(context, USERS_TOPIC, write=True) as connection:
        user = _find(connection, name)
        if role != user.role:
            _require_other_engineer(connection, actor, user)
            connection.execute("UPDATE users SET role = ? WHERE key = ?", (role, user_key(name)))
            _end_logins(connection, user)
            insert_audit_entry(connection, actor, "role_changed", user.name, {"role": user.role}, {"role": role})
    return User(user.name, role)


def remove_user(context: StationContext, actor: Actor, name: str) -> User:
    with open_audit_database(context, USERS_TOPIC, write=True) as connection:
        user = _find(connection, name)
        _require_other_engineer(connection, actor, user)
        connection.execute("DELETE FROM users WHERE key = ?", (user_key(name),))
        connection.execute("DELETE FROM familiar WHERE user = ?", (user_key(name),))
        _end_logins(connection, user)
        insert_audit_entry(connection, actor, "user_removed", user.name, {"role": user.role}, None)
    return user


def checked_user_name(name: str) -> str:
    name = normalised_text(name).strip()
    if not (len(name) <= MAX_USER_NAME and name[:1].isalnum() and all(c.isalnum() or c in "._-@" for c in name)):
        rule = f"Use 1 to {MAX_USER_NAME} letters or digits. After the first, . _ - and @ are also allowed"
        raise OperationError("bad_user_name", f"{name[:MAX_USER_NAME]!r} cannot be a user's name. {rule}")
    if user_key(name) in (user_key(PLC_ACTOR.name), user_key(STATION_ACTOR.name)):
        raise OperationError("reserved_name", f"{name!r} is what the audit trail calls the PLC or the station itself")
    return name


def normalised_text(text: str) -> str:
    """Makes a text the same from every keyboard. A Chinese one may type full-width letters and digits."""
    return unicodedata.normalize("NFKC", text.encode(errors="replace").decode())


def user_key(name: str) -> str:
    return normalised_text(name).strip().casefold()


def _hashed(name: str, password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise OperationError("password_length", f"A password must have {MIN_PASSWORD} to {MAX_PASSWORD} characters")
    if user_key(password) == user_key(name) or len(set(password)) == 1:
        raise OperationError("password_obvious", "A password cannot be the user's name, or one character repeated")
    return generate_password_hash(normalised_text(password), "scrypt")


def _find(connection: sqlite3.Connection, name: str) -> User:
    row = connection.execute("SELECT name, role FROM users WHERE key = ?", (user_key(name),)).fetchone()
    if row is None:
        raise OperationError("no_such_user", f"There is no user {name[:MAX_USER_NAME]!r}")
    return User(row["name"], Role(row["role"]))


def _require_other_engineer(connection: sqlite3.Connection, actor: Actor, user: User) -> None:
    """The page must keep one engineer, because nobody else can add users there. The command line always can."""
    engineers = connection.execute("SELECT count(*) FROM users WHERE role = ?", (Role.ENGINEER,)).fetchone()[0]
    if actor.via == "page" and user.role == Role.ENGINEER and engineers == 1:
        raise OperationError("last_engineer", f"{user.name} is the last engineer. Add another one first")


def _end_logins(connection: sqlite3.Connection, user: User) -> None:
    connection.execute("DELETE FROM logins WHERE user = ?", (user_key(user.name),))
