description: Four nodes in a ring learn one field together, by diffusion KLMS
params:
  folder: {type: path, help: "where a.csv to d.csv are, with the columns east, north and reading"}
blocks:
  log_a:
    type: table_source
    node: a
    path: "${folder}/a.csv"
    columns: {place: [east, north], reading: reading}
  model_a:
    type: diffusion_klms
    input: log_a.place
    target: log_a.reading
    neighbors: [from_d, from_b]
    width: 0.5
    step_size: 0.1
  from_a: {type: delay, input: model_a.share, samples: 32}
  save_a: {type: csv_sink, path: "${folder}/a-out.csv", columns: {prediction: model_a}}

  log_b:
    type: table_source
    node: b
    path: "${folder}/b.csv"
    columns: {place: [east, north], reading: reading}
  model_b:
    type: diffusion_klms
    input: log_b.place
    target: log_b.reading
    neighbors: [from_a, from_c]
    width: 0.5
    step_size: 0.1
  from_b: {type: delay, input: model_b.share, samples: 32}
  save_b: {type: csv_sink, path: "${folder}/b-out.csv", columns: {prediction: model_b}}

  log_c:
    type: table_source
    node: c
    path: "${folder}/c.csv"
    columns: {place: [east, north], reading: reading}
  model_c:
    type: diffusion_klms
    input: log_c.place
    target: log_c.reading
    neighbors: [from_b, from_d]
    width: 0.5
    step_size: 0.1
  from_c: {type: delay, input: model_c.share, samples: 32}
  save_c: {type: csv_sink, path: "${folder}/c-out.csv", columns: {prediction: model_c}}

  log_d:
    type: table_source
    node: d
    path: "${folder}/d.csv"
    columns: {place: [east, north], reading: reading}
  model_d:
    type: diffusion_klms
    input: log_d.place
    target: log_d.reading
    neighbors: [from_c, from_a]
    width: 0.5
    step_size: 0.1
  from_d: {type: delay, input: model_d.share, samples: 32}
  save_d: {type: csv_sink, path: "${folder}/d-out.csv", columns: {prediction: model_d}}
