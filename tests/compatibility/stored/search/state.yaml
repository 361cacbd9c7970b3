name: stored
command: [sh, candidate.sh, "{target}", "{final}", "{unit}", "{candidate}", "{run_id}", "{resume_dir}", "{checkpoint_dir}", "{result}"]
objective: {metric: loss, mode: min}
algorithm: {unit: epoch, rungs: [1, 4], promotion_fraction: 0.5}
resources: {strategy: single_gpu, gpus: 1, workers: 0, global_batch_size: 8, micro_batch_size: 2}
executor: {type: local, output_dir: search, node_setup: "true", silence_limit: 1h, stop_limit: 30s, retries: 1}
candidates:
  - {name: a, args: ["1.5"], micro_batch_size: 4}
  - {name: b, args: ["2"], fixed: false}
  - {name: c, args: [nothing]}
