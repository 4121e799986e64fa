"""A private mosquitto on loopback, with clients of its own."""

import getpass
import json
import socket
import subprocess
import threading

from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tests.net.peers import PATIENCE, until


class Broker:
    def __init__(self, program, folder):
        self.program, self.folder, self.process, self._clients = program, folder, None, []
        # While this is bound, no other test is given the port, even when the broker is down.
        self._claim = socket.socket()
        self._claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._claim.bind(("127.0.0.1", 0))
        self.port = self._claim.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._claim.close()

    def start(self, *settings):
        lines = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {self.folder}/",
            "max_queued_messages 0",
            f"listener {self.port} 127.0.0.1",
            *(settings or ["allow_anonymous true"]),
        ]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        with (self.folder / "mosquitto.log").open("a") as log:
            command = [self.program, "-c", self.folder / "mosquitto.conf"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        until(self._answers)
        return self

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "mosquitto.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def kill(self):
        for client in self._clients:
            client.disconnect()
        if self.process:
            self.process.kill()
            self.process.wait()

    def _connect(self, client):
        terms = Properties(PacketTypes.CONNECT)
        terms.SessionExpiryInterval = 3600
        client.connect("127.0.0.1", self.port, clean_start=False, properties=terms)
        client.loop_start()
        self._clients.append(client)

    def publish(self, messages, qos=1, retain=False):
        """Returns once the broker has all these pairs of topic and payload."""
        client = Client(CallbackAPIVersion.VERSION2, f"out{len(self._clients)}", protocol=MQTTv5)
        self._connect(client)
        until(client.is_connected)
        for sent in [client.publish(*message, qos, retain) for message in messages]:
            sent.wait_for_publish(PATIENCE)
        client.disconnect()

    def subscribe(self, topic):
        """A list that grows by each message, through restarts too."""
        client = Client(CallbackAPIVersion.VERSION2, f"in{len(self._clients)}", protocol=MQTTv5)
        heard, subscribed = [], threading.Event()
        client.on_message = lambda _client, _data, message: heard.append(message)
        client.on_subscribe = lambda *_: subscribed.set()
        client.reconnect_delay_set(1, 1)
        self._connect(client)
        client.subscribe(topic, qos=1)
        assert subscribed.wait(PATIENCE)
        return heard


def by_row(heard):
    """Each row's payload. A repeat must be the same as the first."""
    rows = {}
    for message in list(heard):
        row, payload = (
            int(dict(message.properties.UserProperty)["row"]),
            json.loads(message.payload),
        )
        assert rows.setdefault(row, payload) == payload
    return rows
