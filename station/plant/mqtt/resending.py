"""Sending results again that a broker or a subscriber has lost. The station's own progress does not change."""

from collections.abc import Iterator
from dataclasses import dataclass

from station.config import StationContext
from station.domain import Actor, CheckFailed, InputError
from station.plant.mqtt.connection import BrokerConnection, temporary_connection
from station.plant.mqtt.outbox import delivery_problem, send_item
from station.plant.mqtt.progress import read_progress
from station.store.audit import write_audit_entry
from station.store.records import DroppedItem, FeedItem, cursor_before, read_feed, sequence_at

_POLL_S = 0.1


@dataclass(frozen=True)
class ResendSummary:
    """What was sent again. `gone` counts the results in the range that are no longer stored, or predate the feed."""

    first: int
    last: int
    sent: int
    gone: int


def resend_results(context: StationContext, actor: Actor, first: int, last: int | None = None) -> ResendSummary:
    """Sends only results that the station has already sent, so that no new result overtakes another."""
    if not (config := context.config.mqtt):
        raise InputError("the station file has no mqtt section")
    reached = sequence_at(context, read_progress(context).cursor)
    if not 1 <= first <= reached:
        raise InputError(f"there is no result {first} to send again. The station has sent up to sequence {reached}")
    if (last := reached if last is None else min(last, reached)) < first:
        raise InputError(f"the last sequence number, {last}, is before the first, {first}")
    count = 0
    with temporary_connection(context, config) as connection:
        write_audit_entry(context, actor, "mqtt.resend", context.name, None, {"first": first, "last": last})
        for item in _stored_items(context, first, last):
            try:
                _deliver(context, connection, item)
            except InputError as error:
                raise CheckFailed(f"results from sequence {item.sequence} on were not sent again: {error}") from error
            count += 1
    return ResendSummary(first, last, count, last - first + 1 - count)


def _stored_items(context: StationContext, first: int, last: int) -> Iterator[FeedItem]:
    """Leaves out the `dropped` messages, which would say that results were never sent."""
    cursor = cursor_before(context, first)
    while items := [item for item in read_feed(context, cursor) if item.sequence <= last]:
        yield from (item for item in items if not isinstance(item, DroppedItem))
        cursor = items[-1].cursor


def _deliver(context: StationContext, connection: BrokerConnection, item: FeedItem) -> None:
    sent = send_item(context, connection, item)
    while sent.answer is None:
        connection.poll(_POLL_S)
    if problem := delivery_problem(context, sent):
        raise InputError(problem)
