"""DuckDB takes Ctrl-C for itself while a query runs, and raises an error of its own."""

import os
import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from kafflow.tables import sql
from kafflow.tables.parquet import write_parquet
from kafflow.tables.table import NUMBER
from kafflow.tables.titles import Field
from tests.tables.helpers import saved


@contextmanager
def handling(number, handler):
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


def test_ctrl_c_while_a_table_is_read_is_not_blamed_on_the_table():
    connection, endless = sql.connect(), f"SELECT sum(hash(i))::DOUBLE x FROM range({2**60}) t(i)"
    with handling(signal.SIGINT, signal.default_int_handler):
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt), sql.explained(Path("in.csv")):
            next(sql.pieces(connection, [("x", NUMBER)], endless))


def test_ctrl_c_while_parquet_is_written_is_no_error():
    rows = Path(saved("".join(f"{i},{i % 7}\n" for i in range(1000)) * 2000))
    fields, places = [Field(title, "x", 0, is_text=True) for title in "ab"], []

    def tick(number, frame):
        """Python code moves on between ticks, but a query stays at one instruction."""
        places.append((frame, frame.f_lasti))
        if places[-3:] == places[-1:] * 3:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.default_int_handler(number, frame)

    with handling(signal.SIGVTALRM, tick):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.005, 0.005)
        try:
            with pytest.raises(KeyboardInterrupt):
                write_parquet(rows, fields, Path("out.parquet"))
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
