"""What would break on Windows. `make lint` adds mypy's view, which knows every call that exists only on POSIX."""

import ast
import re
from pathlib import Path

import pytest

from station.system import atomic_write

PACKAGE = Path(__file__).parents[1] / "station"
SIMULATED_SERIAL_PORT = PACKAGE / "sim/lights/serial_port.py"
POSIX_MODULES = {"curses", "fcntl", "grp", "pty", "pwd", "readline", "resource", "syslog", "termios", "tty"}
POSIX_NAMES = {
    *("fork", "geteuid", "getuid", "chown", "nice", "setpriority", "killpg", "setsid", "statvfs", "mkfifo", "openpty"),
    *("fdatasync", "sched_setaffinity", "getloadavg", "tzset", "O_DIRECTORY", "O_NOFOLLOW", "AF_UNIX", "SO_REUSEPORT"),
    *("SIGKILL", "SIGHUP", "SIGALRM", "SIGUSR1", "SIGPIPE", "pthread_sigmask", "setitimer", "symlink_to"),
    # These exist on Windows, and raise.
    *("add_signal_handler", "add_reader", "add_writer", "start_unix_server", "open_unix_connection"),
}
# The place of `encoding` among the arguments.
TEXT_CALLS = {"read_text": 0, "write_text": 1}


def hazards(tree):
    nodes = [node for node in ast.walk(tree) if not isinstance(node, ast.Name | ast.expr_context)]
    unguarded = [node for node in nodes if needs_posix(node) and not is_guarded(node, nodes)]
    return unguarded + [node for node in nodes if leaves_out_encoding(node) or is_glibc_format(node)]


def is_guarded(node, nodes):
    """Its function looks at `sys.platform`. Whether rightly is for mypy to say."""
    functions = [each for each in nodes if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)]
    around = [each for each in functions if each.lineno <= node.lineno <= each.end_lineno]
    return any("sys.platform" in ast.unparse(each) for each in around)


def needs_posix(node):
    match node:
        case ast.Import(names):
            return any(each.name in POSIX_MODULES for each in names)
        case ast.ImportFrom(module, names):
            return module in POSIX_MODULES or any(each.name in POSIX_NAMES for each in names)
        case ast.Attribute(attr=name):
            return name in POSIX_NAMES


def leaves_out_encoding(node):
    """Windows would take the PC's code page."""
    match node:
        case ast.Call(keywords=keywords) if any(each.arg == "encoding" for each in keywords):
            return False
        case ast.Call(ast.Attribute(attr=name), arguments) if name in TEXT_CALLS:
            return len(arguments) <= TEXT_CALLS[name]
        case ast.Call(ast.Attribute(attr="open"), [ast.Constant(str(mode)), *_]):
            return re.fullmatch("[rwax]t?[+]?", mode)
        case ast.Call(ast.Name("open"), arguments):
            return len(arguments) < 2 or "b" not in getattr(arguments[1], "value", "b")
        case ast.With([ast.withitem(ast.Call(ast.Attribute(attr="open"), [], [])), *_]):
            return True


def is_glibc_format(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and re.search("%-[dmHIMSj]", node.value)


@pytest.mark.slow
def test_no_posix_call_lacks_a_guard_and_no_text_an_encoding():
    sources = [path for path in PACKAGE.rglob("*.py") if path != SIMULATED_SERIAL_PORT]
    assert not [f"{path}:{node.lineno}" for path in sources for node in hazards(ast.parse(path.read_bytes()))]


@pytest.mark.parametrize(
    "code",
    ["import fcntl", "def f(): os.nice(1)", "loop.add_reader(1, f)", "p.read_text()", "p.open('w')", "f'{t:%-d}'"],
)
def test_the_search_finds(code):
    assert len(hazards(ast.parse(code))) == 1


def test_the_shipped_files_have_names_that_windows_can_hold():
    folders = [PACKAGE.with_name(name) for name in ("station", "recipes", "models", "calibration", "deploy", "docs")]
    paths = [path for folder in folders for path in folder.rglob("*")]
    assert len({str(path).lower() for path in paths}) == len(paths)
    forbidden = re.compile(r'[<>:"\\|?*]|[ .]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)
    assert not [path for path in paths if forbidden.search(path.name)]


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path, monkeypatch):
    refusals, replace = [PermissionError("in use")] * 2, Path.replace

    def as_windows_does(draft, path):
        if refusals:
            raise refusals.pop()
        replace(draft, path)

    monkeypatch.setattr(Path, "replace", as_windows_does)
    monkeypatch.setattr(atomic_write, "_RETRY_PAUSES_S", (0, 0, 0))
    atomic_write.write_atomically(file := tmp_path / "recipe.yaml", b"new")
    refusals += [PermissionError("in use")] * 4
    with pytest.raises(PermissionError):
        atomic_write.write_atomically(file, b"newer")
    assert file.read_bytes() == b"new" and list(tmp_path.iterdir()) == [file]
