"""Mistakes in a station file are explained in plain words, with their file, line and key."""

import ast
import inspect
import pkgutil
import re
import textwrap
from importlib import import_module
from itertools import pairwise

import pytest
from pydantic import BaseModel, ValidationError

import station.config
from station.config.station_file import StationContext
from station.config.validation_messages import validation_problems
from station.config.yaml_file import Section
from station.domain.errors import InputError

START = "recipe: plate\ncameras:\n  main: {transport: usb, serial: '1'}\n"
LIBRARY_WORDS = r"Input |Config|<|token|scalar|mapping|tuple|None|True|\[key\]|\^"


def problems_of(folder, text):
    (file := folder / "station.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(InputError) as raised:
        StationContext.load(folder)
    problems = [problem.removeprefix(str(file)) for problem in raised.value.problems]
    assert not re.search(LIBRARY_WORDS, " ".join(problems))
    return problems


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plc: {link: udp}", "plc: There is no link called 'udp'. The links are: tcp_server, tcp_client, rtu_server,"),
        ("plc: {port: 502}", "plc: The key 'link' is missing"),
        ("plc: tcp_server", "plc: The value must be a group of keys"),
        ("plc: {link: tcp_client}", "plc.address: This key is missing"),
        ("plc: {link: tcp_client, address: plc1}", "plc.address: The value must be an IPv4 address"),
        ("plc: {link: tcp_server, prot: 5}", "plc.prot: This is an unknown key (value 5). Did you mean port?"),
        ("plc: {link: tcp_server, writers: 127.0.0.1}", "plc.writers: The value must be a list, but it is '127.0.0.1'"),
        ("web: {port: 70000}", "web.port: The value must be at most 65535, but it is 70000"),
        ("web: {port: 80.5}", "web.port: The value must be a whole number, but it is 80.5"),
        ("web: {port: true}", "web.port: The value must be a number, not true or false"),
        ("web: {enabled: maybe}", "web.enabled: The value must be true or false, but it is 'maybe'"),
        ("web: {language: de}", "web.language: The value must be 'en' or 'zh', but it is 'de'"),
        ("web: {names: ['a b']}", "web.names[0]: The value must be a text in the form"),
        ("web:", "web: The value must be a group of keys, each written as 'key: value', but it is empty"),
        ("data: [a, b]", "data: The value must be a text, but it is a list of 2"),
        ("shifts: []", "shifts: The value must be a list or group of 1 or more entries"),
        ("shifts: [{name: A, start: 6, end: '7:00'}]", "shifts[0].start: The value must be a time of day"),
        ("lights: {'': {protocol: dollar, port: COM1}}", "lights.: The name must be a text of 1 or more characters"),
        ("5: five", "[5]: This is an unknown key"),
        ("\tdata: here", "This is not valid YAML. The line contains a tab"),
        ("data: a: b", "This is not valid YAML. A colon is misplaced"),
        ("data:here\nname: one", "This is not valid YAML. The line is not of the form 'key: value'"),
        ("data: 'here\nname: one", "This is not valid YAML. A quote is not closed"),
        ('data: "C:\\station\\data"', "This is not valid YAML. A backslash stands between double quotes"),
        ("web: {port: 80]", "This is not valid YAML. A comma or a bracket is missing"),
        (" data: here", "This is not valid YAML. The indentation or the quotes are wrong"),
        ("```", "This is not valid YAML. The line begins a block of Markdown"),
        ("data:\u00a0here\nname: one", "This is not valid YAML. A no-break space"),
        ("data: @here", "This is not valid YAML. A value begins with a special character"),
        ("data: *here", "This is not valid YAML. A '*' or '&' does not name an anchor"),
        ("data: !here x", "This is not valid YAML. A value begins with '!'"),
        ("---\ndata: here", "This is not valid YAML. A second '---'"),
    ],
)
def test_a_mistake_is_explained_with_its_line_and_key(tmp_path, line, message):
    (problem,) = problems_of(tmp_path, f"{START}{line}\n")
    assert problem.startswith(f":4: {message}")


def test_a_file_in_another_encoding_is_named_as_that(tmp_path):
    assert "UTF-8" in problems_of(tmp_path, f"{START}# Größe".encode("cp1252"))[0]


def test_a_value_that_fits_none_of_several_types_gets_one_message():
    class Form(BaseModel):
        size: int | tuple[int, int]

    with pytest.raises(ValidationError) as raised:
        Form(size="big")
    assert validation_problems(raised.value) == ["size: The value must be a whole number or a list, but it is 'big'"]


def test_every_key_of_the_station_file_has_a_description():
    modules = [import_module(each.name) for each in pkgutil.iter_modules(station.config.__path__, "station.config.")]
    classes = {value for module in modules for value in vars(module).values() if inspect.isclass(value)}
    for section in (each for each in classes if issubclass(each, Section)):
        body = ast.parse(textwrap.dedent(inspect.getsource(section))).body[0].body
        keys = [(key, after) for key, after in pairwise([*body, None]) if isinstance(key, ast.AnnAssign)]
        assert section.__doc__ and not [key.target.id for key, after in keys if not isinstance(after, ast.Expr)]
