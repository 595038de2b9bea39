"""Clients' sessions: logging in, and the limits on what a session may do.

asyncua tells a method nothing of its caller, and lets any session reach every subscription. So each session here takes
its own calls, and has subscriptions of its own.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession
from asyncua.server.subscription_service import SubscriptionService
from asyncua.server.user_managers import UserManager

from station.config import StationContext
from station.domain import OperationError
from station.operations.users import log_in, log_out
from station.plant.opcua.calls import call_method

log = logging.getLogger(__name__)

CALLS_PER_S = 50
MAX_SUBSCRIPTIONS = 8
MAX_ITEMS = 200
MAX_EVENT_ITEMS = 4
MAX_EVENT_FIELDS = 200
MAX_QUEUED_EVENTS = 1000
MAX_QUEUED_VALUES = 10
MAX_PER_PUBLISH = 100
MAX_UNACKNOWLEDGED = 20
MIN_INTERVAL_MS = 20
_MAX_FILTER_LINKS = 20
_WEAK_PADDING = "http://www.w3.org/2001/04/xmlenc#rsa-1_5"


class SessionServer(InternalServer):
    """Creates a `ClientSession` for each client, and keeps the set of those that are open."""

    def __init__(self, context: StationContext) -> None:
        super().__init__(_UnprivilegedUsers())
        self.context = context
        self.open: set[ClientSession] = set()
        self.allow_remote_admin = False
        self.max_session_timeout_ms = 120_000
        self.max_subscriptions = MAX_SUBSCRIPTIONS
        self.max_monitored_item_queue_size = MAX_QUEUED_EVENTS
        self.max_unacked_messages_per_subscription = MAX_UNACKNOWLEDGED

    def create_session(self, name: Any, user: User | None = None, external: bool = False) -> "ClientSession":
        """`name` is the client's address and port."""
        self.open.add(session := ClientSession(self, name[0]))
        return session

    def register_external_session(self, session: InternalSession) -> None:
        """Does nothing, so that no other connection can take over a session. asyncua's tokens are easy to guess."""


class _UnprivilegedUsers(UserManager):
    """Replaces asyncua's default, which makes an administrator of whoever logs in with that name."""

    def get_user(self, iserver: Any, username: Any = None, password: Any = None, certificate: Any = None) -> User:
        return User(UserRole.User)


class ClientSession(InternalSession):
    """One client's session. `login` is the station user's login token, or None for an anonymous client."""

    def __init__(self, server: SessionServer, address: str) -> None:
        super().__init__(server, server.aspace, SubscriptionService(server.aspace, server), address, external=True)
        self.login: str | None = None
        self.is_encrypted = False
        self._server = server
        self._calls_left = float(CALLS_PER_S)
        self._last_call_s = time.monotonic()

    async def activate_session(
        self, params: ua.ActivateSessionParameters, peer_certificate: bytes | None
    ) -> ua.ActivateSessionResult:
        login = None
        if isinstance(token := params.UserIdentityToken, ua.UserNameIdentityToken):
            if not self.is_encrypted or token.EncryptionAlgorithm == _WEAK_PADDING:
                raise ServiceError(ua.StatusCodes.BadIdentityTokenRejected)
            login = await asyncio.to_thread(self._log_in, token)
        try:
            result = await super().activate_session(params, peer_certificate)
            login, self.login = self.login, login
        finally:
            await self._log_out(login)
        return result

    async def close_session(self, delete_subs: bool = True) -> None:
        await super().close_session(True)
        if self in self._server.open:
            self._server.open.remove(self)
            await self._log_out(self.login)

    async def call(self, params: list[ua.CallMethodRequest]) -> list[ua.CallMethodResult]:
        now = time.monotonic()
        self._calls_left = min(CALLS_PER_S, self._calls_left + (now - self._last_call_s) * CALLS_PER_S)
        self._last_call_s = now
        if len(params) > self._calls_left:
            raise ServiceError(ua.StatusCodes.BadTooManyOperations)
        self._calls_left -= len(params)
        return [await asyncio.to_thread(call_method, self._server.context, self.login, request) for request in params]

    async def create_subscription(
        self,
        params: ua.CreateSubscriptionParameters,
        callback: Callable[..., Any],
        request_callback: Callable[..., Any] | None = None,
    ) -> ua.CreateSubscriptionResult:
        _limit_publishing(params)
        return await super().create_subscription(params, callback, request_callback)

    def modify_subscription(self, params: ua.ModifySubscriptionParameters) -> ua.ModifySubscriptionResult:
        _limit_publishing(params)
        return super().modify_subscription(params)

    async def create_monitored_items(
        self, params: ua.CreateMonitoredItemsParameters
    ) -> list[ua.MonitoredItemCreateResult]:
        subscriptions = self.subscription_service.subscriptions.values()
        held = [
            item.read_value_id for each in subscriptions for item in each.monitored_item_srv._monitored_items.values()
        ]
        wanted = [*held, *(item.ItemToMonitor for item in params.ItemsToCreate)]
        events = [item for item in wanted if item and item.AttributeId == ua.AttributeIds.EventNotifier]
        if len(wanted) > MAX_ITEMS or len(events) > MAX_EVENT_ITEMS:
            raise ServiceError(ua.StatusCodes.BadTooManyMonitoredItems)
        for item in params.ItemsToCreate:
            _limit_queue(item.RequestedParameters, item.ItemToMonitor.AttributeId == ua.AttributeIds.EventNotifier)
        return await super().create_monitored_items(params)

    async def modify_monitored_items(
        self, params: ua.ModifyMonitoredItemsParameters
    ) -> list[ua.MonitoredItemModifyResult]:
        subscription = self.subscription_service.subscriptions.get(params.SubscriptionId)
        held = subscription.monitored_item_srv._monitored_items if subscription else {}
        for item in params.ItemsToModify:
            if known := held.get(item.MonitoredItemId):
                _limit_queue(item.RequestedParameters, known.where_clause_evaluator is not None)
        return await super().modify_monitored_items(params)

    def _log_in(self, token: ua.UserNameIdentityToken) -> str:
        try:
            name, password = self._server.decrypt_user_token(self, token)
        except Exception:  # each way of failing to decrypt must look the same
            raise ServiceError(ua.StatusCodes.BadIdentityTokenInvalid) from None
        try:
            return log_in(self._server.context, name or "", password or "", self.name, "opcua")
        except OperationError as refusal:
            log.info("OPC UA login from %s: %s", self.name, refusal)
            raise ServiceError(ua.StatusCodes.BadUserAccessDenied) from None

    async def _log_out(self, login: str | None) -> None:
        """A user has a limited number of logins, which the page shares."""
        if login:
            with suppress(OperationError):
                await asyncio.to_thread(log_out, self._server.context, login)


def _limit_publishing(params: ua.CreateSubscriptionParameters | ua.ModifySubscriptionParameters) -> None:
    params.RequestedPublishingInterval = ua.Double(max(MIN_INTERVAL_MS, params.RequestedPublishingInterval))
    most = params.MaxNotificationsPerPublish or MAX_PER_PUBLISH
    params.MaxNotificationsPerPublish = ua.UInt32(min(most, MAX_PER_PUBLISH))


def _limit_queue(asked: ua.MonitoringParameters, is_for_events: bool) -> None:
    """A bad filter is refused here. Otherwise it would fail later, while the events for all clients are sent."""
    wanted = asked.Filter if isinstance(asked.Filter, ua.EventFilter) else None
    if bool(wanted) != is_for_events or (wanted and _is_too_large(wanted)):
        raise ServiceError(ua.StatusCodes.BadMonitoredItemFilterInvalid)
    for_values = min(asked.QueueSize or MAX_QUEUED_VALUES, MAX_QUEUED_VALUES)
    asked.QueueSize = ua.UInt32(MAX_QUEUED_EVENTS if is_for_events else for_values)


def _is_too_large(wanted: ua.EventFilter) -> bool:
    """Conditions that refer to each other multiply the work for every event."""
    operands = [operand for element in wanted.WhereClause.Elements or () for operand in element.FilterOperands or ()]
    links = sum(isinstance(operand, ua.ElementOperand) for operand in operands)
    return links > _MAX_FILTER_LINKS or max(len(operands), len(wanted.SelectClauses or ())) > MAX_EVENT_FIELDS
