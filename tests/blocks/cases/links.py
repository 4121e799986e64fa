# These need a peer, and are tested in tests/net.
ELSEWHERE = {"surprise_sink", "surprise_source", "zmq_sink", "zmq_source"}
