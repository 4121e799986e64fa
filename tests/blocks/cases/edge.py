# These need a broker or a device. tests/messages holds them to the same promises.
ELSEWHERE = {"mqtt_sink", "mqtt_source", "serial_source"}

PROCESSORS = {
    "diffusion_klms": {
        "input": "a",
        "target": "y",
        "neighbors": ["late"],
        "width": 1,
        "period_rows": 8,
    }
}
AHEAD = {
    "diffusion_klms": {
        "y": {"type": "select", "input": "b", "channels": [1]},
        "other": PROCESSORS["diffusion_klms"]
        | {"type": "diffusion_klms", "input": "b", "neighbors": ["own"]},
        "late": {"type": "delay", "input": "other.share", "samples": 5},
        "own": {"type": "delay", "input": "block.share", "samples": 8},
    }
}
