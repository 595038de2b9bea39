"""The channel by which other processes send requests to the running line.

It is a loopback socket, for whoever can read the key in the data folder. A connection carries one line of JSON each
way. The pixels of any images follow the reply's line.
"""

import inspect
import logging
import math
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal, cast

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from station.config import StationContext
from station.domain import Actor, Array, InputError, OperationError, as_8_bit
from station.line.commands.request import AnswerT, Request
from station.line.commands.table import COMMANDS
from station.system import now_ms, write_atomically

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 16 * 1024
MAX_ANSWER_BYTES = 2**20
MAX_CLIENTS = 32
CLIENT_TIMEOUT_S = 5.0
_POLL_S = 0.1
_RETRY_S = 1.0
_HOST = "127.0.0.1"
_NAMES = {request_type: name for name, request_type in COMMANDS.items()}

_ImageSide = Annotated[int, Field(ge=1, le=2**17)]
_ImageShape = tuple[_ImageSide, _ImageSide] | tuple[_ImageSide, _ImageSide, Literal[3]]
_Responder = Callable[[Actor, Request[Any]], object]


class _ChannelAddress(BaseModel):
    port: Annotated[int, Field(ge=1, le=65535)]
    key: str


class _ChannelRequest(BaseModel):
    """`request` has the request's fields, and under `ask` its name in the table of commands."""

    key: str
    actor: Actor
    request: dict[str, Any]


class _ChannelReply(BaseModel):
    """`shapes` lists the images that follow. `refused` is the code of an error."""

    value: Any = None
    shapes: dict[str, _ImageShape] = Field(default={}, max_length=32)
    refused: str = ""
    problems: tuple[str, ...] = ()


def address_file(context: StationContext) -> Path:
    return context.database.parent / "channel.json"


def send_request(context: StationContext, actor: Actor, request: Request[AnswerT], timeout_s: float = 180) -> AnswerT:
    """Makes the line call `request.handle`. Raises the line's error, or one with the code no_line or no_answer."""
    address, fields = _read_address(context), {"ask": _NAMES[type(request)], **request.model_dump(mode="json")}
    message = _ChannelRequest(key=address.key, actor=actor, request=fields).model_dump_json().encode()
    if len(message) >= MAX_REQUEST_BYTES:
        raise OperationError("bad_request", f"the request is over the limit of {MAX_REQUEST_BYTES // 1024} KiB")
    try:
        with socket.create_connection((_HOST, address.port), timeout_s) as link, link.makefile("rb") as stream:
            link.sendall(message + b"\n")
            reply = _ChannelReply.model_validate_json(stream.readline(MAX_ANSWER_BYTES))
            images = {name: _read_image(stream, shape) for name, shape in reply.shapes.items()}
    except ConnectionRefusedError:
        raise _no_line(context) from None
    except (OSError, ValueError) as error:
        raise OperationError("no_answer", "the line did not answer. Look at its status before you try again") from error
    if reply.refused:
        raise OperationError(reply.refused, *reply.problems)
    return cast(AnswerT, _answer_adapter(type(request)).validate_python(reply.value, context=images))


def _answer_adapter(request_type: type[Request[Any]]) -> TypeAdapter[Any]:
    return _type_adapter(inspect.get_annotations(request_type.handle)["return"])


@cache
def _type_adapter(answer_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(answer_type)


def _read_address(context: StationContext) -> _ChannelAddress:
    path = address_file(context)
    try:
        return _ChannelAddress.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        raise _no_line(context) from None
    except OSError as error:
        raise OperationError("no_access", f"{path}: {error.strerror}. Work as the user who runs the station") from error


def _no_line(context: StationContext) -> OperationError:
    return OperationError("no_line", f"no line runs in {context.folder}. Start it with 'station run'")


def _read_image(stream: BinaryIO, shape: tuple[int, ...]) -> Array:
    return np.frombuffer(stream.read(math.prod(shape)), np.uint8).reshape(shape).copy()


class _ChannelServer(socketserver.ThreadingTCPServer):
    """The line's end of the channel. Each client has a thread, so the line's event loop never waits for one."""

    daemon_threads = True
    request_queue_size = MAX_CLIENTS

    def __init__(self, path: Path, respond: _Responder) -> None:
        super().__init__((_HOST, 0), socketserver.BaseRequestHandler)
        self._address = _ChannelAddress(port=self.server_address[1], key=secrets.token_hex(32))
        self._path, self._retry_at_ms = path, math.inf
        self._respond = respond
        self._free_slots = threading.Semaphore(MAX_CLIENTS)
        # Building these takes milliseconds, which must not fall in a part's cycle.
        self._adapters = {request_type: _answer_adapter(request_type) for request_type in COMMANDS.values()}

    def write_address(self) -> OSError | None:
        """Writes the port and the key to their file. If that fails, as on a full disk, it is tried again later."""
        try:
            write_atomically(self._path, self._address.model_dump_json().encode(), private=True, durable=False)
        except OSError as error:
            self._retry_at_ms = now_ms() + 1000 * _RETRY_S
            return error
        self._retry_at_ms = math.inf
        return None

    def remove_address(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def service_actions(self) -> None:
        if now_ms() >= self._retry_at_ms:
            self.write_address()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._free_slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):
                reply, images = self._reply(_read_message(request))
                request.settimeout(CLIENT_TIMEOUT_S)
                request.sendall(reply.model_dump_json().encode() + b"\n")
                for image in images.values():
                    request.sendall(image.data)
        finally:
            self._free_slots.release()

    def _reply(self, message: bytes) -> tuple[_ChannelReply, Mapping[str, Array]]:
        try:
            received = _ChannelRequest.model_validate_json(message)
            request = COMMANDS[str(received.request.pop("ask"))].model_validate(received.request)
        except (ValidationError, OperationError, KeyError):
            return _ChannelReply(refused="bad_request", problems=("the line does not understand the request",)), {}
        if not secrets.compare_digest(received.key.encode(), self._address.key.encode()):
            return _ChannelReply(refused="no_line", problems=("the key is not this line's",)), {}
        try:
            answer = self._respond(received.actor, request)
        except InputError as error:
            return _ChannelReply(refused=getattr(error, "code", "bad_request"), problems=error.problems), {}
        images: dict[str, Array] = {}
        value = self._adapters[type(request)].dump_python(answer, mode="json", context=images)
        images = {name: as_8_bit(image) for name, image in images.items()}  # They are only for people to look at.
        return _ChannelReply(value=value, shapes={name: image.shape for name, image in images.items()}), images


def _read_message(link: socket.socket) -> bytes:
    """The whole message has one time limit. Otherwise a client that sends slowly would keep its slot for ever."""
    message, deadline_ms = b"", now_ms() + 1000 * CLIENT_TIMEOUT_S
    while not message.endswith(b"\n") and len(message) < MAX_REQUEST_BYTES:
        link.settimeout(max(0.001, (deadline_ms - now_ms()) / 1000))
        if not (more := link.recv(MAX_REQUEST_BYTES - len(message))) or now_ms() > deadline_ms:
            raise ConnectionError
        message += more
    return message


@contextmanager
def open_channel(context: StationContext, respond: _Responder) -> Iterator[None]:
    """Serves the channel, with a new key. It calls `respond` on the client's thread. If it cannot, the line goes on."""
    with ExitStack() as stack:
        try:
            server = stack.enter_context(_ChannelServer(address_file(context), respond))
        except OSError as error:
            log.error("the page and the command line cannot reach the line: %s", error)
        else:
            # A file from before a crash would lead clients to another program's port.
            server.remove_address()
            stack.callback(server.remove_address)
            if problem := server.write_address():
                log.error("the page and the command line cannot reach the line yet: %s", problem)
            threading.Thread(target=server.serve_forever, args=[_POLL_S], name="channel", daemon=True).start()
            stack.callback(server.shutdown)
        yield
