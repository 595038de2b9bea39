import json
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from werkzeug.security import generate_password_hash

from station.domain.errors import InputError, OperationError
from station.domain.status import Actor
from station.operations.users import accounts, logins
from station.operations.users.audit_trail import read_audit_page
from station.store.audit.audit_database import (
    audit_database_file,
    audit_entries,
    open_audit_database,
    write_audit_entry,
)
from station.store.audit.users import Role, User
from tests.store.inspected_parts import ENGINEER, station_in

PASSWORD, OTHER = "a long password", "另一个很长的密码啊"
SHELL = Actor("root", "command line")


@pytest.fixture
def context(tmp_path, monkeypatch):
    for module in (accounts, logins):
        monkeypatch.setattr(
            module, "generate_password_hash", lambda text, _: generate_password_hash(text, "scrypt:256:8:1")
        )
    made = station_in(tmp_path)
    accounts.add_user(made, SHELL, "engineer1", Role.ENGINEER, PASSWORD)
    accounts.add_user(made, SHELL, "operator1", Role.OPERATOR, PASSWORD)
    return made


def refusal(function, *arguments):
    try:
        function(*arguments)
    except OperationError as refused:
        return refused.code
    return None


def attempt(context, name, password, source="panel"):
    return refusal(logins.log_in, context, name, password, source)


def test_a_login_is_its_users_until_it_ends(context):
    token = logins.log_in(context, " Ｏperator1", PASSWORD, "panel")  # noqa: RUF001
    assert logins.logged_in_user(context, token) == User("operator1", Role.OPERATOR)
    assert logins.logged_in_user(context, token[:-1]) is logins.logged_in_user(context, "") is None
    logins.log_out(context, token)
    assert logins.logged_in_user(context, token) is None


@pytest.mark.parametrize(
    "change",
    [
        lambda context: accounts.set_password(context, ENGINEER, "operator1", PASSWORD),
        lambda context: accounts.set_role(context, ENGINEER, "operator1", Role.ENGINEER),
        lambda context: (
            accounts.remove_user(context, SHELL, "operator1"),
            accounts.add_user(context, SHELL, "operator1", Role.OPERATOR, OTHER),
        ),
    ],
)
def test_a_change_ends_that_users_logins_only(context, change):
    theirs, other = (logins.log_in(context, name, PASSWORD, "panel") for name in ("operator1", "engineer1"))
    change(context)
    assert logins.logged_in_user(context, theirs) is None and logins.logged_in_user(context, other)


def test_guesses_are_limited_for_a_while_and_shut_out_nobody_else(context, monkeypatch):
    clock = [1e9]
    monkeypatch.setattr(logins, "time", SimpleNamespace(time=lambda: clock[0]))
    for name in ("engineer1", "nobody"):
        assert [attempt(context, name, "guess") for _ in range(6)] == ["wrong_login"] * 5 + ["too_many_attempts"]
    assert audit_entries(context, 1)[0].action == "login_blocked"
    assert attempt(context, "operator1", PASSWORD) is attempt(context, "engineer1", PASSWORD, "office") is None
    clock[0] += logins.WINDOW_S - 1
    assert attempt(context, "engineer1", PASSWORD) == "too_many_attempts"
    clock[0] += 2
    assert attempt(context, "engineer1", PASSWORD) is None


def test_guesses_from_many_addresses_or_for_many_names_spare_a_familiar_panel(context):
    assert attempt(context, "engineer1", PASSWORD) is None
    for n in range(logins.ATTEMPTS_FROM_NEW_ADDRESS):
        assert (
            attempt(context, "engineer1", "guess", f"pc{n}") == attempt(context, f"name{n}", "guess") == "wrong_login"
        )
    assert (
        attempt(context, "engineer1", PASSWORD, "new") == attempt(context, "operator1", PASSWORD) == "too_many_attempts"
    )
    assert attempt(context, "engineer1", PASSWORD) is None
    accounts.set_password(context, SHELL, "engineer1", OTHER)
    assert attempt(context, "engineer1", OTHER, "new") is None


def test_guesses_sent_together_are_limited_too(context):
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda n: attempt(context, "engineer1", f"guess{n}"), range(12)))
    assert answers.count("wrong_login") == logins.ATTEMPTS


def test_only_the_command_line_takes_away_the_last_engineer(context):
    assert refusal(accounts.remove_user, context, ENGINEER, "engineer1") == "last_engineer"
    assert refusal(accounts.set_role, context, ENGINEER, "engineer1", Role.OPERATOR) == "last_engineer"
    accounts.remove_user(context, SHELL, "engineer1")
    assert accounts.list_users(context) == [User("operator1", Role.OPERATOR)]


@pytest.mark.parametrize(
    ("name", "password", "code"),
    [
        ("OPERATOR1", PASSWORD, "user_exists"),
        *((name, PASSWORD, "bad_user_name") for name in ("", "a b", "<b>", "=1", "a" * 41, "a\x1b", "a\udcff")),
        *(("operator2", password, "password_length") for password in ("", "1234567", "ab" * 101)),
        *(("operator2", password, "password_obvious") for password in ("Operator2", " " * 8)),
        ("操作员2", OTHER, None),
    ],
)
def test_names_and_passwords(context, name, password, code):
    assert refusal(accounts.add_user, context, ENGINEER, name, Role.OPERATOR, password) == code


def test_the_audit_database_holds_no_secret_in_the_clear_and_is_private(context):
    audit_database_file(context).chmod(0o644)
    token = logins.log_in(context, "engineer1", PASSWORD, "panel")
    attempt(context, PASSWORD, "typed in the wrong field")
    assert not any(secret.encode() in audit_database_file(context).read_bytes() for secret in (PASSWORD, token))
    assert "scrypt" not in repr(audit_entries(context, 100))
    assert sys.platform == "win32" or stat.S_IMODE(audit_database_file(context).stat().st_mode) == 0o600


def test_the_trail_is_paged_and_can_only_grow(context):
    accounts.set_role(context, ENGINEER, "operator1", Role.MAINTENANCE)
    first = read_audit_page(context, 2)
    change = first.changes[0]
    assert (change.who, change.via, change.subject) == ("engineer1", "page", "operator1")
    assert (change.before, change.after) == ({"role": "operator"}, {"role": "maintenance"})
    second = read_audit_page(context, 2, first.last)
    assert [each.id for each in first.changes + second.changes] == [3, 2, 1] and second.last is None
    for statement in ("DELETE FROM audit", "UPDATE audit SET who = ''"):
        with (
            pytest.raises(OperationError, match="only be added to"),
            open_audit_database(context, write=True) as connection,
        ):
            connection.execute(statement)


def test_writers_that_meet_at_a_new_audit_database_all_get_in(tmp_path):
    context = station_in(tmp_path)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: write_audit_entry(context, SHELL, "test", f"{n}\udcff"), range(6)))
    assert len(audit_entries(context, 10)) == 6


def test_a_newer_or_damaged_audit_database_is_refused_untouched(context):
    with closing(sqlite3.connect(audit_database_file(context))) as connection, connection:
        connection.execute("INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('users', 'later')")
    for content, words in (
        (audit_database_file(context).read_bytes(), "newer release"),
        (b"damaged" * 99, "is damaged"),
    ):
        audit_database_file(context).write_bytes(content)
        with pytest.raises(InputError, match=words):
            accounts.list_users(context)
        assert audit_database_file(context).read_bytes() == content


def test_the_command_reads_the_password_from_standard_input(tmp_path):
    context = station_in(tmp_path)
    command = [sys.executable, "-m", "station", "user", "add", "engineer1", tmp_path, "--role", "engineer", "--json"]
    done = subprocess.run(command, input=f"{PASSWORD}\n", capture_output=True, text=True, timeout=120)
    assert json.loads(done.stdout) == {"name": "engineer1", "role": "engineer"}, done.stderr
    assert attempt(context, "engineer1", PASSWORD) is None
    with open_audit_database(context) as connection:
        assert connection.execute("SELECT hash FROM users").fetchone()[0].startswith("scrypt:32768:")
