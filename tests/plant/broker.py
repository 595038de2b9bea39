"""Debian's mosquitto on loopback, and a subscriber that keeps its session."""

import getpass
import json
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from station.sim.demo.demo_station import free_port
from tests.kit import eventually

SETTINGS = ("allow_anonymous true", "persistence true", "max_queued_messages 1000000", "set_tcp_nodelay true")


class Broker:
    """`settings` follow the first listener, at `port`. Any further one is theirs."""

    def __init__(self, program, folder, *settings):
        folder.mkdir(exist_ok=True)
        self.port, self._command = free_port(), [program, "-c", folder / "mosquitto.conf"]
        own = [f"user {getpass.getuser()}", f"persistence_location {folder}/", f"log_dest file {folder}/log.txt"]
        lines = [*own, *SETTINGS, f"listener {self.port} 127.0.0.1", *settings]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def start(self):
        self.process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        eventually(self._listens)

    def stop(self):
        self.process.terminate()
        self.process.wait(20)

    def _listens(self):
        assert self.process.poll() is None, "mosquitto ended"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


class Heard(list):
    def on(self, topic):
        return [message for name, message in list(self) if name == f"stations/{topic}"]

    def results(self, station="line1"):
        """Without repeats, in the order in which each first came."""
        return list({message["feed_id"]: message for message in self.on(f"{station}/results")}.values())

    def state(self, station="line1"):
        return [{}, *self.on(f"{station}/state")][-1]


@contextmanager
def subscribed(port, name="plant", topic="stations/#"):
    heard, is_subscribed = Heard(), threading.Event()
    client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
    client.on_connect = lambda *_: client.subscribe(topic, 1)
    client.on_subscribe = lambda *_: is_subscribed.set()
    client.on_message = lambda _client, _data, message: heard.append((message.topic, json.loads(message.payload)))
    client.reconnect_delay_set(0.05, 0.2)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        assert is_subscribed.wait(20)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


def part_ids(messages):
    return [message["part_id"] for message in messages if message["kind"] == "part"]
