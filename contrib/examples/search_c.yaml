# The best of eight learning rates for the C trainer. From the top of the repository:
#   RANKFIT_BACKEND=mpi rankfit search contrib/examples/search_c.yaml
name: fashion-c
command: [build/contrib/examples/fashion_mnist/train]
objective: {metric: validation_loss, mode: min}
algorithm: {unit: step, rungs: [50, 100, 200], promotion_fraction: 0.5}
resources: {gpus: 4, workers: 1, global_batch_size: 128, micro_batch_size: 32}
executor: {output_dir: runs/fashion-c}
grid:
  --lr: [0.0001, 0.0003, 0.001, 0.002, 0.004, 0.008, 0.02, 0.06]
