from pathlib import Path

from tests.messages.graphs import build_logger, read_values, start_connected, stop_after_value


def test_messages_queued_while_the_table_is_moved_away_reach_the_new_table(broker, running):
    blocks = build_logger(broker.start())
    run = start_connected(running, blocks)
    broker.publish([("in/a", 1)])
    stop_after_value(run, 1)
    Path("out.csv").rename("old.csv")
    broker.publish([("in/a", 2)])
    run = start_connected(running, blocks)
    broker.publish([("in/a", 3)])
    stop_after_value(run, 3)
    assert (read_values("old.csv"), read_values()) == ([1], [2, 3])
