"""Fills the cache of machine code ahead of time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kafflow import catalog
from kafflow.filters.base import Filter
from kafflow.graph.block import Block, State, Stream
from kafflow.graph.control.handover import compile_handover
from kafflow.graph.live.mailbox import Mailbox
from kafflow.graph.live.precompile import compile_device_callbacks
from kafflow.graph.planning.plan import is_live, plan
from kafflow.graph.reading.template import Template
from kafflow.graph.running.schedule import Node, Schedule
from kafflow.graph.running.transfer import Convert, InTray, OutTray, compile_trays
from kafflow.native.calls import Entry


def compile_template(template: Template, values: Mapping[str, Any]) -> None:
    """Compile a graph's blocks. A stream that waits for a parameter is taken to be float32."""
    blocks = template.blocks(values, complete=False)
    stages, _ = plan(blocks, template.problems)
    states = [stage.state for stage in stages.values() if isinstance(stage.state, State)]
    for stage in stages.values():
        for port, (source, output) in stage.sources.items():
            given = (
                stages[source].ports.outputs[output] if source in stages else Stream(np.dtype("f"))
            )
            if given.dtype != stage.ports.inputs[port].dtype:
                states.append(Convert(given, stage.ports.inputs[port]))
    nodes = [Node(state, [], []) for state in (*states, InTray({}), OutTray({}))]
    driver = Entry(Schedule(nodes, 1).drive)
    driver.run(0)
    compile_trays()
    compile_handover()
    for settings in blocks.values():
        catalog.find(Block.package, settings["type"]).compile_edge()
    if is_live(stages):
        compile_device_callbacks(driver)
        Mailbox(driver).compile()


def compile_filter(model: Filter) -> None:
    """Compile a filter in both precisions. One that can find its width is also given one."""
    for form in model, model.with_unit_scale() or model:
        for dtype in "float64", "float32":
            form.changed({("dtype",): dtype}).update([0.0], 0.0)
