"""The server: its endpoints, and the loops that keep it in step with the line, the records and the users."""

import asyncio
import logging
import secrets
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from importlib.metadata import version

from asyncua import Server, ua

from station.config import OpcuaConfig, StationContext
from station.domain import InputError
from station.operations.production import read_line_status
from station.operations.users import logged_in_user
from station.plant.opcua import connections, results, specification as spec, state
from station.plant.opcua.certificate import provide_identity
from station.plant.opcua.nodes import build_address_space, node_id, variant
from station.plant.opcua.sessions import ClientSession, SessionServer
from station.store.records import FeedCursor, PartItem, cursor_at_end, read_feed

log = logging.getLogger(__name__)

_STATE_S = 0.2
_RESULTS_S = 0.05
_USERS_S = 1.0
_ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
_SEVERITY = 100
_NOTHING = ua.Variant()


class VisionServer(Server):
    """The station's OPC UA server."""

    def __init__(self, context: StationContext, config: OpcuaConfig) -> None:
        self._sessions = SessionServer(context)
        super().__init__(self._sessions)
        self._context, self._config = context, config
        self._cursor: FeedCursor | None = None
        self._listener = connections.ConnectionListener(self._sessions, str(config.address), config.port, self.limits)
        self.limits.max_message_size = connections.MAX_REQUEST_BYTES
        self._sessions.max_connections = connections.MAX_CONNECTIONS
        self._sessions.max_pending_activation_seconds = connections.IDLE_TIMEOUT_S
        self._sessions.max_pending_messages_per_connection = 200

    async def run(self, stopping: threading.Event, started: Callable[[], None]) -> None:
        # A thread for each client's call, so that none keeps the events waiting.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(connections.MAX_CONNECTIONS + 3))
        await self._set_up()
        self._listener.set_policies(self._policies)
        self.bserver = self._listener
        try:
            await self._listener.start()
            await self._sessions.start()
            await self._publish_state()
            await _attempt(self._send_new_results)
            started()
            async with asyncio.TaskGroup() as group:
                group.create_task(_repeat(self._publish_state, _STATE_S, stopping))
                group.create_task(_repeat(self._send_new_results, _RESULTS_S, stopping))
                group.create_task(_repeat(self._end_sessions, _USERS_S, stopping))
        finally:
            # Otherwise asyncua would wait up to a second for its clock task.
            if clock := self._sessions.time_task:
                clock.cancel()
                self._sessions.time_task = None
            await self.stop()

    async def _set_up(self) -> None:
        identity, anonymous = provide_identity(self._context, self._config), self._config.anonymous
        self.name, self.product_uri = f"Station {self._context.name}", "urn:station"
        self.application_type = ua.ApplicationType.Server
        self._sessions.certificate, self._sessions.private_key = identity.certificate, identity.key
        await self.init()
        await self.set_application_uri(identity.uri)
        await self.set_build_info(self.product_uri, "", "Station", version("station"), "", datetime.now(UTC))
        await build_address_space(self)
        self.set_endpoint(self._config.url)
        self.set_security_policy(_ENCRYPTED + [ua.SecurityPolicyType.NoSecurity] * anonymous)
        self.set_identity_tokens([ua.UserNameIdentityToken, *[ua.AnonymousIdentityToken] * anonymous])
        await self._setup_server_nodes()
        for endpoint in self._sessions.endpoints:
            if endpoint.SecurityMode == ua.MessageSecurityMode.None_:
                tokens = endpoint.UserIdentityTokens
                tokens[:] = [token for token in tokens if token.TokenType == ua.UserTokenType.Anonymous]

    async def _publish_state(self) -> None:
        status = None
        try:
            status = await asyncio.to_thread(read_line_status, self._context)
        finally:
            await state.publish_state(self, status)

    async def _send_new_results(self) -> None:
        self._cursor = self._cursor or await asyncio.to_thread(cursor_at_end, self._context)
        for item in await asyncio.to_thread(read_feed, self._context, self._cursor):
            self._cursor = item.cursor
            if isinstance(item, PartItem) and self._sessions.open:
                result = results.result_from_feed(self._context, item)
                await _send_result_event(self._sessions.open, self._context.name, result)

    async def _end_sessions(self) -> None:
        """Closes the sessions of a user who was removed, or who got another role or password."""
        self._listener.drop_idle()
        for session in list(self._sessions.open):
            login = session.login
            if login and not await asyncio.to_thread(logged_in_user, self._context, login) and login == session.login:
                await session.close_session()


async def _repeat(step: Callable[[], Awaitable[None]], pause_s: float, stopping: threading.Event) -> None:
    problem = ""
    while not stopping.is_set():
        problem = await _attempt(step, problem)
        await asyncio.sleep(pause_s)


async def _attempt(step: Callable[[], Awaitable[None]], known_problem: str = "") -> str:
    """Logs a new problem and returns it. Clients keep their sessions while the records cannot be read."""
    try:
        await step()
    except InputError as error:
        if str(error) != known_problem:
            log.error("OPC UA: %s", error)
        return str(error)
    return ""


class _ResultEvent:
    """Replaces asyncua's event class, which copies every field for each subscriber. This one shares the fields."""

    def __init__(self, emitting_node: ua.NodeId, fields: Mapping[str, ua.Variant]) -> None:
        vars(self).update({name: field.Value for name, field in fields.items()})
        self.emitting_node = emitting_node
        self._fields = fields

    def to_event_fields(self, clauses: list[ua.SimpleAttributeOperand] | None) -> list[ua.Variant]:
        paths = ("/".join(str(step.Name) for step in clause.BrowsePath or ()) for clause in clauses or ())
        return [self._fields.get(path, _NOTHING) for path in paths]


async def _send_result_event(sessions: Iterable[ClientSession], station: str, result: Mapping[str, object]) -> None:
    """Only fills the sessions' queues, so it never waits for a client."""
    system, now = node_id("VisionSystem"), datetime.now(UTC)
    common = {"EventId": secrets.token_bytes(16), "EventType": node_id(spec.RESULT_READY[1]), "SourceNode": system}
    common |= {"SourceName": station, "Time": now, "ReceiveTime": now, "Message": ua.LocalizedText("Result ready")}
    fields = {
        **{name: ua.Variant(value) for name, value in common.items()},
        **{each.name: variant(each, result[each.name]) for each in spec.RESULT_READY_FIELDS if each.name in result},
        "Severity": ua.Variant(_SEVERITY, ua.VariantType.UInt16),
    }
    events = [_ResultEvent(notifier, fields) for notifier in (system, ua.NodeId(ua.Int32(ua.ObjectIds.Server)))]
    for session in list(sessions):
        for event in events:
            await session.subscription_service.trigger_event(event)
