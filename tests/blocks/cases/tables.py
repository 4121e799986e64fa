SOURCES = {"table_source": {"path": "in.csv"}}
SINKS = {
    "table_sink": {"columns": {"x": "a", "*_y": "b"}, "integers": ["x"], "path": "out.csv"},
    "table_sink jsonl": {"columns": {"x": "a", "y": "b"}, "path": "out.jsonl"},
}
