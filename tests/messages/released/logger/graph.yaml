blocks:
  link: {type: mqtt_source, topic: "in/#", options: [broker]}
  save: {type: table_sink, path: out.csv, columns: {k: link.key, x: link}}
