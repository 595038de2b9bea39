"""Logging in. The number of wrong passwords is limited for a time, but others cannot lock a user out of their own
panel.
"""

import hashlib
import math
import secrets
import sqlite3
import time

from werkzeug.security import check_password_hash, generate_password_hash

from station.config import StationContext
from station.domain import STATION_ACTOR, Actor, OperationError, Via
from station.operations.users.accounts import MAX_PASSWORD, MAX_USER_NAME, normalised_text, user_key
from station.store.audit import USERS_TOPIC, Role, User, insert_audit_entry, open_audit_database

WINDOW_S = 300
ATTEMPTS = 5
"""The limit for one name from one address."""
ATTEMPTS_FROM_NEW_ADDRESS = 25
"""The limit for one name from all addresses, or all names from one. It does not apply where a user has logged in."""
LOGIN_S = 30 * 24 * 3600
MAX_LOGINS = 50


def log_in(context: StationContext, name: str, password: str, source: str, via: Via = "page") -> str:
    """Returns a token for `logged_in_user`. `source` is the client's address."""
    key = user_key(name[: 2 * MAX_USER_NAME])
    with open_audit_database(context, USERS_TOPIC, write=True) as connection:
        user = connection.execute("SELECT name, hash FROM users WHERE key = ?", (key,)).fetchone()
        # What was typed for a name may be a password.
        counted_as = key if user else f"?{_digest(key)[:4]}"
        is_last = _count_attempt(connection, counted_as, source)
    is_right = _is_right(user["hash"] if user else None, normalised_text(password[: MAX_PASSWORD + 1]))
    with open_audit_database(context, USERS_TOPIC, write=True) as connection:
        # The password may have been changed while it was checked.
        if is_right and connection.execute("SELECT 1 FROM users WHERE hash = ?", (user["hash"],)).fetchall():
            insert_audit_entry(connection, Actor(user["name"], via), "logged_in", user["name"], None, {"from": source})
            return _begin_login(connection, key, source)
        if user and is_last:
            insert_audit_entry(connection, STATION_ACTOR, "login_blocked", user["name"], None, {"from": source})
    raise OperationError("wrong_login", "The name or the password is wrong")


def logged_in_user(context: StationContext, token: str) -> User | None:
    """The token's user. It is None after the login has ended, for example by a new password or role."""
    with open_audit_database(context, USERS_TOPIC) as connection:
        row = connection.execute(
            "SELECT name, role FROM logins JOIN users ON user = key WHERE token = ? AND time > ?",
            (_digest(token), time.time() - LOGIN_S),
        ).fetchone()
    return User(row["name"], Role(row["role"])) if row else None


def log_out(context: StationContext, token: str) -> None:
    with open_audit_database(context, USERS_TOPIC, write=True) as connection:
        connection.execute("DELETE FROM logins WHERE token = ?", (_digest(token),))


def _count_attempt(connection: sqlite3.Connection, name: str, source: str) -> bool:
    """Counts before the password is checked, so that simultaneous guesses count too. True for the last one."""
    now = time.time()
    connection.execute("DELETE FROM attempts WHERE time NOT BETWEEN ? AND ?", (now - WINDOW_S, now + WINDOW_S))
    limits = {"name = :name AND source = :source": ATTEMPTS}
    if not connection.execute("SELECT 1 FROM familiar WHERE user = ? AND source = ?", (name, source)).fetchall():
        limits |= {"name = :name": ATTEMPTS_FROM_NEW_ADDRESS, "source = :source": ATTEMPTS_FROM_NEW_ADDRESS}
    is_last = False
    for condition, limit in limits.items():
        statement = f"SELECT count(*), min(time) FROM attempts WHERE {condition}"
        count, oldest = connection.execute(statement, {"name": name, "source": source}).fetchone()
        if count >= limit:
            raise OperationError(
                "too_many_attempts", f"There were too many wrong logins. Wait {math.ceil(oldest + WINDOW_S - now)} s"
            )
        is_last |= count == limit - 1
    connection.execute("INSERT INTO attempts VALUES (?, ?, ?)", (name, source, now))
    return is_last


def _is_right(hashed: str | None, password: str) -> bool:
    if hashed is None:
        generate_password_hash(password, "scrypt")  # an unknown name takes as long as a known one
    return hashed is not None and check_password_hash(hashed, password)


def _begin_login(connection: sqlite3.Connection, user: str, source: str) -> str:
    token = secrets.token_urlsafe(32)
    connection.execute("DELETE FROM attempts WHERE name = ? AND source = ?", (user, source))
    connection.execute("REPLACE INTO familiar VALUES (?, ?)", (user, source))
    connection.execute("INSERT INTO logins VALUES (?, ?, ?)", (_digest(token), user, time.time()))
    connection.execute(
        "DELETE FROM logins WHERE rowid IN "
        "(SELECT rowid FROM logins WHERE user = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
        (user, MAX_LOGINS),
    )
    return token


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
