"""Sending a result to the subscribed clients, as a ResultReady event."""

import secrets
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from asyncua import ua

from station.plant.opcua import specification as spec
from station.plant.opcua.nodes import node_id, variant
from station.plant.opcua.sessions import ClientSession

_SEVERITY = 100
_NOTHING = ua.Variant()


class _ResultEvent:
    """Replaces asyncua's event class, which copies every field for each subscriber. This one shares the fields."""

    def __init__(self, emitting_node: ua.NodeId, fields: Mapping[str, ua.Variant]) -> None:
        vars(self).update({name: field.Value for name, field in fields.items()})
        self.emitting_node = emitting_node
        self._fields = fields

    def to_event_fields(self, clauses: list[ua.SimpleAttributeOperand] | None) -> list[ua.Variant]:
        paths = ("/".join(str(step.Name) for step in clause.BrowsePath or ()) for clause in clauses or ())
        return [self._fields.get(path, _NOTHING) for path in paths]


async def send_result_event(sessions: Iterable[ClientSession], station: str, result: Mapping[str, object]) -> None:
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
