command: ./candidate
objective: {metric: loss, mode: min}
algorithm: {rungs: [1, 4]}
resources: {gpus: 2, global_batch_size: 8, micro_batch_size: 2}
executor: {type: local, output_dir: out}
candidates:
  - {name: a, args: [1]}
  - {name: b, args: [2]}
  - {name: c, args: [3, nan]}
