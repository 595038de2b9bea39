"""The reference of the commands, made from the same texts that `--help` shows."""

import inspect
from collections.abc import Iterator
from typing import Any

import typer

from tools.reference_pages.markdown import table


def command_tables(program: typer.Typer, name: str) -> Iterator[str]:
    """An overview, and then a heading and a table of options for each command."""
    commands = dict(_commands(typer.main.get_command(program), name))
    rows = (
        (f"[`{path}`](#{path.replace(' ', '-')})", _help(each).partition("\n\n")[0]) for path, each in commands.items()
    )
    yield table(("Command", "What it does"), rows)
    for path, command in commands.items():
        yield f"## {path}"
        yield _help(command)
        if options := [_option(each) for each in command.params if not getattr(each, "hidden", False)]:
            yield table(("Argument or option", "Default", "Meaning"), options)


def _commands(command: Any, path: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield path, command
    for name, each in sorted(getattr(command, "commands", {}).items()):
        yield from _commands(each, f"{path} {name}")


def _help(command: Any) -> str:
    return inspect.cleandoc(command.help).replace("\\[", "[")


def _option(option: Any) -> tuple[str, str, str]:
    if not option.help:
        raise ValueError(f"{option.name} has no help text")
    is_argument = option.param_type_name == "argument"
    names = [(option.metavar or option.name).upper()] if is_argument else [*option.opts, *option.secondary_opts]
    has_default = option.default is not None and option.default is not False and option.default != ""
    default = "Required" if option.required else f"`{option.default}`" if has_default else ""
    choices = ", ".join(f"`{choice}`" for choice in option.type_descriptor.choices or ())
    meaning = option.help.replace("\\[", "[") + (f" One of {choices}." if choices else "")
    return ", ".join(f"`{name}`" for name in names), default, meaning
