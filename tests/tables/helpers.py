import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

import kafflow as kf


class Reading(NamedTuple):
    values: np.ndarray
    time: np.ndarray
    streams: dict
    notes: str


def saved(text, name="in.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def piped(text):
    """The path of a pipe that holds a short text, and then ends."""
    reading, writing = os.pipe()
    os.write(writing, text if isinstance(text, bytes) else text.encode())
    os.close(writing)
    return f"/dev/fd/{reading}"


def read(path, columns=None, **settings):
    """What a table_source gives."""
    source = kf.blocks.TableSource(path=path, columns={"x": columns}, **settings)
    outlets = {port: kf.blocks.Outlet(input=f"log.{port}") for port in ("x", "time")}
    graph = kf.Graph({"log": source, **outlets})
    streams = graph._execution.stages["log"].ports.outputs
    found = graph.finish()
    return Reading(found["x"], found["time"], streams, "\n".join(graph.summary().notes))


def copying(path, out, columns=None, integers=(), **settings):
    """A graph from a table to a table."""
    columns = {"*": "log"} if columns is None else columns
    return kf.Graph(
        {
            "log": kf.blocks.TableSource(path=path, **settings),
            "save": kf.blocks.TableSink(
                path=out, carry="log.carried", columns=columns, integers=integers
            ),
        }
    )


def copied(path, out="out.csv", **settings):
    copying(path, out, **settings).run()
    return Path(out).read_bytes().decode(errors="replace")


def seconds(*stamps):
    return (np.array(stamps, "datetime64[us]").astype(np.int64) / 1e6).tolist()
