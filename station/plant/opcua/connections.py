"""The limits on a client's connection: which requests it may make, and when it is dropped."""

import asyncio
import time
from typing import Any

from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.server.binary_server_asyncio import BinaryServer, OPCUAProtocol
from asyncua.server.internal_session import SessionState
from asyncua.server.uaprocessor import UaProcessor

from station.plant.opcua.sessions import ClientSession

MAX_CONNECTIONS = 32
MAX_PER_ADDRESS = 16
MAX_REQUEST_BYTES = 256 * 1024
MAX_UNSENT_BYTES = 16 * 2**20
IDLE_TIMEOUT_S = 10.0

_SERVED = """
    GetEndpoints FindServers CreateSession ActivateSession CloseSession CloseSecureChannel
    Read Browse BrowseNext TranslateBrowsePathsToNodeIds RegisterNodes UnregisterNodes Call
    CreateSubscription ModifySubscription DeleteSubscriptions TransferSubscriptions SetPublishingMode Publish Republish
    CreateMonitoredItems ModifyMonitoredItems DeleteMonitoredItems SetMonitoringMode"""
_REQUESTS = {
    ua.NodeId(getattr(ua.ObjectIds, f"{name}Request_Encoding_DefaultBinary")): name for name in _SERVED.split()
}


class _RestrictedProcessor(UaProcessor):
    async def _process_message(self, typeid: ua.NodeId, requesthdr: Any, seqhdr: Any, body: Any) -> Any:
        if typeid not in _REQUESTS:
            raise ServiceError(ua.StatusCodes.BadUserAccessDenied)
        mode = self._connection.security_policy.Mode
        if isinstance(self.session, ClientSession):
            self.session.is_encrypted = mode == ua.MessageSecurityMode.SignAndEncrypt
        if _REQUESTS[typeid] == "CreateSession":
            # asyncua opens an unencrypted channel for anyone, so that endpoints can be listed.
            if all(endpoint.SecurityMode != mode for endpoint in self.iserver.endpoints):
                raise ServiceError(ua.StatusCodes.BadSecurityModeRejected)
            if self.session and self.session.state != SessionState.Closed:
                raise ServiceError(ua.StatusCodes.BadTooManySessions)
            await self.close()  # type: ignore[no-untyped-call]
        return await super()._process_message(typeid, requesthdr, seqhdr, body)  # type: ignore[no-untyped-call]


class _ClientConnection(OPCUAProtocol):
    def connection_made(self, transport: Any) -> None:
        address = (transport.get_extra_info("peername") or [None])[0]
        if address is None or sum(client.peer_name[0] == address for client in self.clients) >= MAX_PER_ADDRESS:
            transport.abort()
            return
        super().connection_made(transport)
        if self.processor:
            self.processor = _RestrictedProcessor(self.iserver, transport, self.limits)
            self.processor.set_policies(self.policies)  # type: ignore[no-untyped-call]
            transport.set_write_buffer_limits(MAX_UNSENT_BYTES)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if len(self._buffer) > MAX_REQUEST_BYTES:
            _drop(self)

    def pause_writing(self) -> None:
        _drop(self)


class ConnectionListener(BinaryServer):
    """Accepts clients' connections, and drops those that stay idle."""

    def _make_protocol(self) -> OPCUAProtocol:
        return _ClientConnection(self.iserver, self._policies, self.clients, self.closing_tasks, self.limits)

    def drop_idle(self) -> None:
        """A dead client's session times out, but its connection would stay open for ever."""
        for client in self.clients:
            if (processor := client.processor) and processor.session and not processor.session.is_activated():
                idle_s = time.monotonic() - (processor.session_last_activity or 0)
                if idle_s > IDLE_TIMEOUT_S:
                    _drop(client)

    async def stop(self) -> None:
        """Closing would wait for a client that reads nothing."""
        for client in self.clients:
            _drop(client)
        await asyncio.sleep(0)
        await super().stop()


def _drop(connection: OPCUAProtocol) -> None:
    if connection.transport:
        connection.transport.abort()
