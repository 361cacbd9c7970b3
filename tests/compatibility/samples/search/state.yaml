name: stored
command:
  - sh
  - -c
  - |
    env >environment
    echo {target} {final} {unit} {candidate} >placeholders
    echo saved >{checkpoint_dir}/weights
    echo '{"loss": 0.25}' >{result}
objective: {metric: loss, mode: min}
algorithm: {unit: epoch, rungs: [1, 4], promotion_fraction: 0.5}
resources: {strategy: single_gpu, gpus: 1, workers: 0, global_batch_size: 8, micro_batch_size: 2}
executor: {type: local, output_dir: search, node_setup: "true", silence_limit: 1h, stop_limit: 30s, retries: 1}
candidates:
  - {name: a, args: [x], micro_batch_size: 4}
  - {name: b, fixed: false}
