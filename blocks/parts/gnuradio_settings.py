"""The settings of the blocks that talk to GNU Radio."""

from typing import Self

from pydantic import Field, model_validator

from kafflow.net.addresses import Address, is_local
from kafflow.net.gnuradio import Pattern
from kafflow.settings import Settings


class GNURadioSettings(Settings):
    """Where GNU Radio's block is, and how it is set. Its format has no authentication."""

    address: Address = Field(description="tcp://HOST:PORT, ipc://PATH, or a port on loopback.")
    pattern: Pattern = Field("push_pull", description="The pair of ZeroMQ sockets.")
    listen: bool = Field(description="Listen at the address, rather than connect to it.")
    insecure: bool = Field(False, description="Allow listening where other machines can connect.")
    pass_tags: bool = Field(False, description="As in GNU Radio's block. Tags are not passed on.")
    key: str = Field("", description="The filter key of pub_sub, as in GNU Radio's block.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.listen and not self.insecure and not is_local(self.address):
            raise ValueError(
                f"{self.address} is open to other machines, and GNU Radio's format has no"
                " authentication or encryption; listen on 127.0.0.1, or set insecure: true"
            )
        if self.key and self.pattern != "pub_sub":
            raise ValueError("key has no use unless pattern is pub_sub")
        return self
