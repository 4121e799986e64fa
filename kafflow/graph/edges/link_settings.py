"""The settings of a link's two ends, and the senders and receivers that they make."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from kafflow.net import keys
from kafflow.net.addresses import Address
from kafflow.net.endpoints import Dialer, Listener
from kafflow.net.reception import MOST_SENDERS, Terms
from kafflow.net.sender import Manner
from kafflow.net.wire import Greeting, Layout, check_name
from kafflow.settings import OneOrMore, Positive, Settings, digits_as_text

Addresses = OneOrMore[Address]
Name = Annotated[
    str,
    AfterValidator(check_name),
    BeforeValidator(digits_as_text, json_schema_input_type=int | str),
]
Mode = Annotated[
    Literal["reliable", "live"],
    Field(description="A reliable link loses nothing; a live one never waits."),
]


class _Keyed(Settings):
    key_file: Path | None = Field(
        None, description="Its own .key_secret file, from `kafflow keygen`."
    )


class Calling(_Keyed):
    """The keys of an end that connects."""

    server_key_file: Path | None = Field(None, description="The .key file of the end that listens.")

    def dialer(self, address: str) -> Dialer:
        """A socket that is not yet open."""
        return Dialer(address, keys.for_connecting(self.key_file, self.server_key_file))


class Listening(_Keyed):
    """Who may connect to an end that listens."""

    allow: OneOrMore[Path] = Field(
        [], description="The .key files of those who may connect, or folders of them."
    )
    insecure: bool = Field(False, description="Let other machines connect with no keys.")

    def listener(self, address: str) -> Listener:
        """A socket that is not yet open."""
        return Listener(
            address, keys.for_listening(address, self.key_file, self.allow, self.insecure)
        )


class Sending(Settings):
    """How a sender goes about it."""

    window_mib: Positive = Field(
        8.0, le=1024, description="The most that is held unacknowledged, in MiB."
    )
    timeout_s: Positive = Field(
        60.0, description="How long to wait for a silent receiver, with nothing else to do."
    )
    pace: Positive | None = Field(None, description="The most rows a second, to replay a log.")

    def manner(self, **others: float) -> Manner:
        """These settings for a `Sender`."""
        return Manner(round(self.window_mib * 2**20), self.timeout_s, self.pace, **others)


def _number_or_any(value: Any) -> Any:
    if value == "any" or (type(value) is int and 0 < value <= MOST_SENDERS):
        return value
    if isinstance(value, str) and value.isdecimal():
        return _number_or_any(int(value))
    raise ValueError(f"must be a number from 1 to {MOST_SENDERS:,}, or any; got {value!r}")


Senders = Annotated[
    int | Literal["any"],
    BeforeValidator(_number_or_any),
    Field(description="It ends when this many have ended; with `any`, when it is stopped."),
]


class Receiving(Settings):
    """How a receiver goes about it."""

    senders: Senders = 1
    silence_s: Positive = Field(
        5.0, ge=2, description="How long a sender may be silent before that is told."
    )

    def terms(self, layout: Layout, greeting: Greeting) -> Terms:
        """These settings for a `Receiver`."""
        senders = None if self.senders == "any" else self.senders
        return Terms(layout, greeting, senders, self.silence_s)


# They tell how rows travel, and not what they are.
INCIDENTAL = (
    "listen",
    "connect_to",
    "silence_s",
    *Calling.model_fields,
    *Listening.model_fields,
    *Sending.model_fields,
)
