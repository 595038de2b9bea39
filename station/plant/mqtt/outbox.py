"""The records on their way to the broker."""

import time
from collections import deque

from station.config.station_file import StationContext
from station.domain.errors import InputError
from station.plant.mqtt.connection import BrokerConnection, SentMessage
from station.plant.mqtt.state import encoded, topic_of
from station.store.records.feed import FeedCursor, FeedItem, read_feed

POLL_S = 0.2
RETRY_S = 1.0
_BATCH = 200
_MOST_ON_THEIR_WAY = 100


def send_item(context: StationContext, connection: BrokerConnection, item: FeedItem) -> SentMessage:
    return connection.send(topic_of(context, "results"), encoded({"station": context.name, **item.as_json()}))


def why_not_taken(context: StationContext, sent: SentMessage) -> str:
    """For a message that the broker has answered. Empty if it was taken."""
    assert context.config.mqtt
    if sent.found_nobody and context.config.mqtt.wait_for_subscriber:
        return f"nobody subscribes to {sent.topic}, so the broker would drop them"
    return sent.refusal


class ResultOutbox:
    """`cursor` passes a record only when the broker has taken it and every one before it.

    After any trouble, one record goes alone until it is taken. Otherwise a later one could be the first to get through.
    `trouble` is None until it is known whether the broker takes records.
    """

    def __init__(self, context: StationContext, cursor: FeedCursor) -> None:
        self.cursor = cursor
        self._context = context
        self._unsent: deque[FeedItem] = deque()
        self._on_their_way: deque[tuple[SentMessage, FeedCursor]] = deque()
        self.rewind()

    def rewind(self, trouble: str | None = None) -> None:
        self._unsent.clear()
        self._on_their_way.clear()
        self._read_to, self._window, self.trouble = self.cursor, 1, trouble
        self._read_s = time.monotonic() + (RETRY_S if trouble else 0)

    @property
    def is_empty(self) -> bool:
        return not (self._unsent or self._on_their_way)

    def look_now(self) -> None:
        self._read_s = time.monotonic()

    def settle(self) -> None:
        while self._on_their_way and self._on_their_way[0][0].answer is not None:
            sent, cursor = self._on_their_way.popleft()
            if trouble := why_not_taken(self._context, sent):
                self.rewind(trouble)
            else:
                self.cursor, self._window, self.trouble = cursor, _MOST_ON_THEIR_WAY, ""

    def send(self, connection: BrokerConnection) -> None:
        while len(self._on_their_way) < self._window and connection.has_room and (self._unsent or self._read()):
            item = self._unsent.popleft()
            self._on_their_way.append((send_item(self._context, connection, item), item.cursor))

    def _read(self) -> bool:
        if time.monotonic() < self._read_s:
            return False
        try:
            self._unsent += read_feed(self._context, self._read_to, _BATCH)
        except InputError as error:
            self.rewind(str(error))
            return False
        if self._unsent:
            self._read_to = self._unsent[-1].cursor
        elif not self._on_their_way:
            self.trouble = ""
        if len(self._unsent) < _BATCH:
            self._read_s = time.monotonic() + POLL_S
        return bool(self._unsent)
