"""An MQTT 5 server that sends the packets that a test dictates, for what mosquitto never does."""

import socket
import struct

from tests.net.peers import PATIENCE as TIMEOUT_S

CONNECT, PUBACK, SUBSCRIBE, PINGREQ = 1, 4, 8, 12


class ScriptedBroker:
    def __init__(self):
        self._server = socket.create_server(("127.0.0.1", 0))
        self._server.settimeout(TIMEOUT_S)
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"
        self._connection = self._reader = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.disconnect()
        self._server.close()

    def disconnect(self):
        if self._connection:
            self._reader.close()
            self._connection.close()

    def send_packet(self, header, body=b""):
        assert len(body) < 128
        self._connection.sendall(bytes([header, len(body)]) + body)

    def receive_packet(self, expected_type):
        """Skip to the next packet of a type, and return its body."""
        while True:
            header, length = self._reader.read(2)
            assert length < 128
            body = self._reader.read(length)
            if header >> 4 == expected_type:
                return body

    def accept_connection(self, session_present=False, properties=b""):
        self.disconnect()
        self._connection = self._server.accept()[0]
        self._connection.settimeout(TIMEOUT_S)
        self._reader = self._connection.makefile("rb")
        self.connect_packet = self.receive_packet(CONNECT)
        self.send_packet(0x20, bytes([session_present, 0, len(properties)]) + properties)

    def accept_subscriber(self, **options):
        self.accept_connection(**options)
        self.send_packet(0x90, self.receive_packet(SUBSCRIBE)[:2] + b"\x00\x01")

    def deliver_message(self, payload, packet_id, dup=False, topic=b"in/a"):
        """Send a QoS 1 message, and wait for its PUBACK."""
        head = struct.pack(f">H{len(topic)}sHB", len(topic), topic, packet_id, 0)
        self.send_packet(0x3A if dup else 0x32, head + payload)
        assert self.receive_packet(PUBACK)[:2] == packet_id.to_bytes(2)

    def answer_ping(self):
        self.receive_packet(PINGREQ)
        self.send_packet(0xD0)
