"""Prints the results of the commands, as text or as JSON, and defines their exit codes."""

import json
import sys

from rich.console import Console

from station.system import printable as printable

VERDICT_STYLES = {"accept": "green", "rework": "yellow", "reject": "red"}
CHECK_FAILED = 1
BAD_INPUT = 2


def console(*, stderr: bool = False) -> Console:
    """Make a console that prints file names and users' text as they are, and never reads them as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_lines(*lines: str, style: str | None = None, stderr: bool = False) -> None:
    console(stderr=stderr).print("\n".join(map(printable, lines)), style=style)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def print_result(as_json: bool, value: object, *lines: str) -> None:
    """Print `value` if the user asked for JSON, and otherwise the lines."""
    if as_json:
        print_json(value)
    else:
        print_lines(*lines)


def is_interactive(*, stderr: bool = False) -> bool:
    """Say whether a person is at the terminal, and can be asked a question."""
    return bool(sys.stdin and sys.stdin.isatty() and (sys.stderr if stderr else sys.stdout).isatty())
