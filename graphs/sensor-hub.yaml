description: Gather the readings of sensor nodes into one table, until it is stopped
params:
  out: {type: path, help: "a table of node, index, value and sent; a restart adds to it"}
blocks:
  link:
    type: surprise_source
    senders: any
    options: [listen, senders, silence_s, key_file, allow, insecure]
  save:
    type: table_sink
    path: "${out}"
    columns: {node: link.sender, index: link.index, value: link, sent: link.sent}
    integers: [index, sent]
