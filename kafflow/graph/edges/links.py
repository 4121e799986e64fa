"""Links as edges of a graph."""

from collections.abc import Sequence

import numpy as np

from kafflow.errors import UsageError
from kafflow.graph.block import Report, Sink, Source, Stream
from kafflow.graph.edges.link_pumps import SENDER_TYPE, ReceivingPump, SendingPump
from kafflow.graph.edges.pump import Pump
from kafflow.net.receiver import Receiver
from kafflow.net.sender import Sender
from kafflow.net.wire import MOST_FRAME_BYTES, Greeting, Layout

_MOST_NAMED = 5


def layout_of(stream: Stream, timestamps: bool = False, predicted: bool = False) -> Layout:
    """A stream as a link describes it."""
    layout = Layout(stream.dtype.str, stream.width, stream.rate, timestamps, predicted)
    if layout.row_bytes > MOST_FRAME_BYTES - 1024:
        raise UsageError(f"a row of {stream} is too large for a link")
    return layout


def greeting_of(stream: Stream, time: Stream | None = None, live: bool = False) -> Greeting:
    """What else a link tells of a stream."""
    return Greeting(live=live, names=stream.names, dated=(time or stream).dated)


def origins(rate: float | None) -> dict[str, Stream]:
    """The streams that tell where each row of a `LinkSource` came from."""
    return {"sender": Stream(SENDER_TYPE, 1, rate), "index": Stream(np.dtype(float), 1, rate)}


class LinkSource(Source):
    """Gives a receiver's columns at the ports that `columns` names, with `sender` and `index`."""

    def __init__(self, receiver: Receiver, columns: Sequence[str]) -> None:
        self.receiver, self.columns = receiver, columns

    def pump(self) -> type[Pump]:
        """Its own kind."""
        return ReceivingPump

    def status(self) -> Report:
        """The senders that it hears."""
        return Report({"connected": self.receiver.connected})

    def report(self) -> Report:
        """The receiver's counts."""
        report, names = Report(self.receiver.figures()), self.receiver.unfinished()
        if names:
            more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
            report.notes.append(
                f"no end came from {', '.join(map(repr, names[:_MOST_NAMED]))}{more}"
            )
        return report


class LinkSink(Sink):
    """Passes its inputs, in their order, to a sender."""

    def __init__(self, sender: Sender) -> None:
        self.sender = sender

    def pump(self) -> type[Pump]:
        """Its own kind."""
        return SendingPump

    def status(self) -> Report:
        """The receivers that answer."""
        return Report({"connected": self.sender.connected})

    def report(self) -> Report:
        """The sender's counts."""
        report = Report(self.sender.figures())
        if not (self.sender.live or self.sender.delivered):
            report.notes.append("the stream was not delivered to its end")
        elif self.sender.is_unconfirmed:
            report.notes.append("an earlier run delivered all of it; the receiver is now away")
        return report
