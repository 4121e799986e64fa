description: Send a sensor's readings to a hub, but only those that the hub could not predict
params:
  input: {type: path, help: "a table, or - for a live pipe"}
  column: {help: "the column to send, by name or position from 1"}
  hub: {help: "the hub's address: tcp://HOST:PORT, or ipc://PATH"}
  name: {help: this node's name at the hub}
blocks:
  log:
    type: table_source
    path: "${input}"
    columns: {value: "${column}"}
    time: []
    options: [missing, delimiter, decimal, skip_rows, header, encoding, format, sheet]
  link:
    type: surprise_sink
    input: log.value
    connect_to: "${hub}"
    name: "${name}"
    window_mib: 1
    options: [tolerance, pace, timeout_s, key_file, server_key_file]
