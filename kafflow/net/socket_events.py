"""What happens to a ZeroMQ socket's connections, of which the socket itself tells nothing."""

import os
from typing import Any

import zmq


def open_monitor(socket: zmq.Socket[Any], events: int) -> zmq.Socket[Any]:
    """A socket that gets a message for each of those events."""
    monitor: zmq.Socket[Any] = socket.context.socket(zmq.PAIR)
    # A monitor that is full would stall ZeroMQ's own thread.
    monitor.rcvhwm = 0
    socket.monitor(place := f"inproc://monitor-{os.urandom(8).hex()}", events)
    monitor.connect(place)
    return monitor
