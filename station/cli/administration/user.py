"""The commands of `station user`."""

import getpass
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from station.cli.shared.options import FolderArgument, JsonOption, current_actor, load_station
from station.cli.shared.output import print_result
from station.domain import InputError

if TYPE_CHECKING:
    from station.store.audit import User

app = typer.Typer(name="user", no_args_is_help=True, help="Manage the users who may log in to the page.")

NameArgument = Annotated[str, Argument(help="The user's name.")]
RoleOption = Annotated[
    Literal["operator", "maintenance", "engineer"], Option(help="The role, which decides what the user may do.")
]


@app.command()
def add(name: NameArgument, role: RoleOption, folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Add a user. The command asks for the password, or reads it from standard input."""

    from station.operations.users import add_user, checked_user_name
    from station.store.audit import Role

    context, name = load_station(folder), checked_user_name(name)
    _print_user(add_user(context, current_actor(), name, Role(role), _read_password()), "is added", json)


@app.command("list")
def show_users(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """List the users and their roles."""
    from station.operations.users import list_users

    users = list_users(load_station(folder))
    lines = [f"{user.role:12} {user.name}" for user in users]
    lines = lines or ["There are no users yet. Add one with: station user add NAME --role engineer"]
    print_result(json, {"users": list(map(asdict, users))}, *lines)


@app.command()
def passwd(name: NameArgument, folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Set a user's password, and log the user out. This also lifts a block after wrong passwords."""

    from station.operations.users import set_password, user_named

    context = load_station(folder)
    user = user_named(context, name)
    _print_user(set_password(context, current_actor(), user.name, _read_password()), "has a new password", json)


@app.command("role")
def change_role(
    name: NameArgument, role: RoleOption, folder: FolderArgument = Path(), json: JsonOption = False
) -> None:
    """Give a user another role, and log the user out."""

    from station.operations.users import set_role
    from station.store.audit import Role

    _print_user(set_role(load_station(folder), current_actor(), name, Role(role)), "is changed", json)


@app.command()
def remove(name: NameArgument, folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Remove a user, and log the user out."""

    from station.operations.users import remove_user

    _print_user(remove_user(load_station(folder), current_actor(), name), "is removed", json)


def _read_password() -> str:
    """Ask for the password. It is never an argument, because the shell's history would show that."""
    if not sys.stdin.isatty():
        try:
            return sys.stdin.readline(10_000).rstrip("\r\n").removeprefix("\ufeff")
        except UnicodeDecodeError:
            raise InputError(f"the password on standard input is not text in {sys.stdin.encoding}") from None
    password = getpass.getpass("Password: ")
    if password != getpass.getpass("Again: "):
        raise InputError("the two passwords differ")
    return password


def _print_user(user: "User", change: str, json: bool) -> None:
    print_result(json, asdict(user), f"{user.name} ({user.role}) {change}.")
