"""Sending the records to the broker, in order and without losing any."""

import time
from collections import deque

from station.config import StationContext
from station.domain import InputError
from station.plant.mqtt.connection import MAX_UNANSWERED, BrokerConnection, SentMessage
from station.plant.mqtt.state import encode_message, topic_of
from station.store.records import FeedCursor, FeedItem, read_feed

POLL_S = 0.2
RETRY_S = 1.0
_BATCH = 200


def send_item(context: StationContext, connection: BrokerConnection, item: FeedItem) -> SentMessage:
    return connection.send(topic_of(context, "results"), encode_message({"station": context.name, **item.as_json()}))


def delivery_problem(context: StationContext, sent: SentMessage) -> str:
    """Says why the broker did not deliver a message that it has answered. Gives "" if it was delivered."""
    assert context.config.mqtt
    if sent.has_no_subscriber and context.config.mqtt.wait_for_subscriber:
        return f"nobody subscribes to {sent.topic}, so the broker would drop them"
    return sent.refusal


class ResultOutbox:
    """Sends the records after `cursor`, which passes a record only when it and all before it are delivered.

    After a problem, one record is sent alone until it is delivered. Otherwise a later record could arrive first.
    `problem` is None until it is known whether the broker takes records.
    """

    def __init__(self, context: StationContext, cursor: FeedCursor) -> None:
        self.cursor = cursor
        self._context = context
        self._unsent: deque[FeedItem] = deque()
        self._unanswered: deque[tuple[SentMessage, FeedCursor]] = deque()
        self.rewind()

    def rewind(self, problem: str | None = None) -> None:
        self._unsent.clear()
        self._unanswered.clear()
        self._read_to, self._window, self.problem = self.cursor, 1, problem
        self._read_s = time.monotonic() + (RETRY_S if problem else 0)

    @property
    def is_empty(self) -> bool:
        return not (self._unsent or self._unanswered)

    def read_now(self) -> None:
        self._read_s = time.monotonic()

    def process_answers(self) -> None:
        while self._unanswered and self._unanswered[0][0].answer is not None:
            sent, cursor = self._unanswered.popleft()
            if problem := delivery_problem(self._context, sent):
                self.rewind(problem)
            else:
                self.cursor, self._window, self.problem = cursor, MAX_UNANSWERED, ""

    def send(self, connection: BrokerConnection) -> None:
        while len(self._unanswered) < self._window and connection.has_room and (self._unsent or self._read()):
            item = self._unsent.popleft()
            self._unanswered.append((send_item(self._context, connection, item), item.cursor))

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
        elif not self._unanswered:
            self.problem = ""
        if len(self._unsent) < _BATCH:
            self._read_s = time.monotonic() + POLL_S
        return bool(self._unsent)
