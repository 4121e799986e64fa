"""The control socket, through which another process of the same user steers a running graph."""
