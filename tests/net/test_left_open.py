from tests.helpers import python

STOPPED_AND_FORGOTTEN = """
import gc
import kafflow as kf
source = {{"type": "gnuradio_source", "address": "{address}", "listen": True}}
graph = kf.Graph({{"link": source, "out": kf.blocks.ArraySink("link", path="out.npy")}})
graph.run(lambda *_: graph.stop())
del graph
gc.collect()
print("collected")
"""


def test_a_stopped_graph_can_be_collected_while_its_socket_is_open(folder, address):
    assert python(STOPPED_AND_FORGOTTEN.format(address=address())) == "collected"
