# With ../stored/search/state.yaml, every key of a search file.
name: grid
command: python train.py
objective: {metric: accuracy, mode: max}
algorithm: {unit: step, rungs: [10, 20], promotion_fraction: 1/4, minimum_promoted: 1, resume: false}
resources:
  strategy: even_share
  gpus: 8
  workers: 4
  global_batch_size: 64
  micro_batch_size: 4
  max_world_size: 4
  allowed_world_sizes: [1, 2, 4]
executor:
  type: slurm
  max_concurrent: 4
  partition: gpu
  account: lab
  qos: normal
  time: "1:00:00"
  memory: 4G
  apptainer_module: apptainer
  image: train.sif
grid:
  --lr: [0.1, 0.01]
  --decay: [0, 0.1]
