"""`station user`."""

import getpass
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from station.cli.shared.options import FolderArgument, JsonOption
from station.cli.shared.output import console, print_json, print_lines, printable
from station.domain.errors import InputError

if TYPE_CHECKING:
    from station.store.audit.users import User

app = typer.Typer(name="user", help="Who may log in to the page.", no_args_is_help=True)

NameArgument = Annotated[str, typer.Argument(help="The user's name.")]
RoleOption = Annotated[Literal["operator", "maintenance", "engineer"], typer.Option(help="What the user may do.")]


@app.command()
def add(name: NameArgument, role: RoleOption, folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    from station.config.station_file import StationContext
    from station.operations.production import line
    from station.operations.users.accounts import add_user, checked_user_name
    from station.store.audit.users import Role

    context, name = StationContext.load(folder), checked_user_name(name)
    _report(add_user(context, line.command_line_actor(), name, Role(role), _password()), "is added", json)


@app.command("list")
def list_users(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """List the users and their roles."""
    from station.config.station_file import StationContext
    from station.operations.users import accounts

    everyone = accounts.list_users(StationContext.load(folder))
    if json:
        print_json({"users": [asdict(user) for user in everyone]})
        return
    lines = [f"{user.role:12} {printable(user.name)}" for user in everyone]
    console().print("\n".join(lines) or "No users yet. Add one: station user add NAME --role engineer")


@app.command()
def passwd(name: NameArgument, folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Set a user's password, end their logins, and lift a block after wrong guesses."""
    from station.config.station_file import StationContext
    from station.operations.production import line
    from station.operations.users.accounts import set_password, user_named

    context = StationContext.load(folder)
    user = user_named(context, name)
    _report(set_password(context, line.command_line_actor(), user.name, _password()), "has a new password", json)


@app.command("role")
def set_role(name: NameArgument, role: RoleOption, folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Give a user another role, and end their logins."""
    from station.config.station_file import StationContext
    from station.operations.production import line
    from station.operations.users import accounts
    from station.store.audit.users import Role

    _report(
        accounts.set_role(StationContext.load(folder), line.command_line_actor(), name, Role(role)), "is changed", json
    )


@app.command()
def remove(name: NameArgument, folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Remove a user, and end their logins."""
    from station.config.station_file import StationContext
    from station.operations.production import line
    from station.operations.users.accounts import remove_user

    _report(remove_user(StationContext.load(folder), line.command_line_actor(), name), "is removed", json)


def _password() -> str:
    """Never an argument, which the shell's history and the list of processes would show."""
    if not sys.stdin.isatty():
        try:
            return sys.stdin.readline(10_000).rstrip("\r\n").removeprefix("\ufeff")
        except UnicodeDecodeError:
            raise InputError(f"the password on standard input is not text in {sys.stdin.encoding}") from None
    password = getpass.getpass("Password: ")
    if password != getpass.getpass("Again: "):
        raise InputError("the two passwords differ")
    return password


def _report(user: "User", what: str, json: bool) -> None:
    if json:
        print_json(asdict(user))
    else:
        print_lines(f"{user.name} ({user.role}) {what}.")
