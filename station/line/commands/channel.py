"""The one way into the running line: a loopback socket, for whoever can read the key in the data folder.

A connection carries one line of JSON each way. The pixels of any frames follow the answer's line.
"""

import logging
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from station.config.station_file import StationContext
from station.domain.arrays import Array
from station.domain.errors import InputError, OperationError
from station.domain.status import Actor
from station.line.commands.request import Request
from station.system.atomic_write import create_private
from station.system.clock import now_ms

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 16 * 1024
MAX_ANSWER_BYTES = 2**20
MAX_CLIENTS = 32
PATIENCE_S = 5.0
_POLL_S = 0.1
_RETRY_S = 1.0
_HOST = "127.0.0.1"

Side = Annotated[int, Field(ge=1, le=2**17)]


@dataclass(frozen=True)
class Answer:
    value: Any = None
    frames: Mapping[str, Array] = field(default_factory=dict)


class _Address(BaseModel):
    port: Annotated[int, Field(ge=1, le=65535)]
    key: str


class _Question(BaseModel):
    key: str
    actor: Actor
    request: Request


class _Reply(BaseModel):
    value: Any = None
    shapes: dict[str, tuple[Side, Side]] = Field(default={}, max_length=32)
    refused: str = ""
    problems: tuple[str, ...] = ()


def address_file(context: StationContext) -> Path:
    return context.database.parent / "channel.json"


def ask(context: StationContext, actor: Actor, request: Request, timeout_s: float) -> Answer:
    """Raises the line's refusal, or one with the code `no_line` or `no_answer`."""
    address = _read_address(context)
    question = _Question(key=address.key, actor=actor, request=request).model_dump_json().encode()
    if len(question) >= MAX_REQUEST_BYTES:
        raise OperationError("bad_request", f"the request is over the limit of {MAX_REQUEST_BYTES // 1024} KiB")
    try:
        with socket.create_connection((_HOST, address.port), timeout_s) as link, link.makefile("rb") as stream:
            link.sendall(question + b"\n")
            reply = _Reply.model_validate_json(stream.readline(MAX_ANSWER_BYTES))
            frames = {view: _read_frame(stream, shape) for view, shape in reply.shapes.items()}
    except ConnectionRefusedError:
        raise _no_line(context) from None
    except (OSError, ValueError) as error:
        raise OperationError("no_answer", "the line did not answer; look at its status before asking again") from error
    if reply.refused:
        raise OperationError(reply.refused, *reply.problems)
    return Answer(reply.value, frames)


def _read_address(context: StationContext) -> _Address:
    path = address_file(context)
    try:
        return _Address.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        raise _no_line(context) from None
    except OSError as error:
        raise OperationError("no_access", f"{path}: {error.strerror}; work as the user who runs the station") from error


def _no_line(context: StationContext) -> OperationError:
    return OperationError("no_line", f"no line runs in {context.folder}; 'station run' starts it")


def _read_frame(stream: BinaryIO, shape: tuple[int, int]) -> Array:
    return np.frombuffer(stream.read(shape[0] * shape[1]), np.uint8).reshape(shape).copy()


class _Server(socketserver.ThreadingTCPServer):
    """Each client has a thread, so the line's event loop never waits for one."""

    daemon_threads = True
    request_queue_size = MAX_CLIENTS

    def __init__(self, answer: Callable[[Actor, Request], Answer]) -> None:
        super().__init__((_HOST, 0), socketserver.BaseRequestHandler)
        self.key = secrets.token_hex(32)
        self._answer = answer
        self._places = threading.Semaphore(MAX_CLIENTS)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):
                reply, frames = self._reply(_read_line(request))
                request.settimeout(PATIENCE_S)
                request.sendall(reply.model_dump_json().encode() + b"\n")
                for frame in frames.values():
                    request.sendall(np.ascontiguousarray(frame).data)
        finally:
            self._places.release()

    def _reply(self, line: bytes) -> tuple[_Reply, Mapping[str, Array]]:
        try:
            question = _Question.model_validate_json(line)
        except ValidationError:
            return _Reply(refused="bad_request", problems=("the line does not understand the request",)), {}
        if not secrets.compare_digest(question.key.encode(), self.key.encode()):
            return _Reply(refused="no_line", problems=("the key is not this line's",)), {}
        try:
            answer = self._answer(question.actor, question.request)
        except InputError as error:
            return _Reply(refused=getattr(error, "code", "bad_request"), problems=error.problems), {}
        return _Reply(value=answer.value, shapes={v: f.shape for v, f in answer.frames.items()}), answer.frames


def _read_line(link: socket.socket) -> bytes:
    """One time limit for the whole line, or a client that trickles would keep its place for ever."""
    line, until_ms = b"", now_ms() + 1000 * PATIENCE_S
    while not line.endswith(b"\n") and len(line) < MAX_REQUEST_BYTES:
        link.settimeout(max(0.001, (until_ms - now_ms()) / 1000))
        if not (more := link.recv(MAX_REQUEST_BYTES - len(line))) or now_ms() > until_ms:
            raise ConnectionError
        line += more
    return line


@contextmanager
def listening(context: StationContext, answer: Callable[[Actor, Request], Answer]) -> Iterator[None]:
    """`answer` is called on the client's thread. The key is new at each start. Without a channel, the line goes on."""
    with ExitStack() as stack:
        try:
            server = stack.enter_context(_Server(answer))
        except OSError as error:
            log.error("the page and the command line cannot reach the line: %s", error)
        else:
            threading.Thread(target=server.serve_forever, args=[_POLL_S], name="channel", daemon=True).start()
            stack.callback(server.shutdown)
            address = _Address(port=server.server_address[1], key=server.key)
            stack.enter_context(_published(address_file(context), address))
        yield


@contextmanager
def _published(path: Path, address: _Address) -> Iterator[None]:
    """On a full disk the file cannot be written at first, so it is tried again until the line stops."""
    stopping = threading.Event()

    def try_again() -> None:
        while not stopping.wait(_RETRY_S):
            with suppress(OSError):
                _publish(path, address)
                return

    with ExitStack() as stack:
        stack.callback(_withdraw, path)
        try:
            _publish(path, address)
        except OSError as error:
            log.error("the page and the command line cannot reach the line yet: %s", error)
            (thread := threading.Thread(target=try_again, name="channel-key", daemon=True)).start()
            stack.callback(thread.join)
            stack.callback(stopping.set)
        yield


def _publish(path: Path, address: _Address) -> None:
    path.unlink(missing_ok=True)
    create_private(path)
    path.write_text(address.model_dump_json(), "utf-8")


def _withdraw(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
