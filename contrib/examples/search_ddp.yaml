# The best of three learning rates for a DDP script. From the top of the repository:
#   rankfit search contrib/examples/search_ddp.yaml
name: fashion-ddp
command: [python3, contrib/examples/train_candidate.py, --samples, 2560]
objective: {metric: validation_loss, mode: min}
algorithm: {unit: epoch, rungs: [1, 2], promotion_fraction: 0.3}
resources: {gpus: 2, workers: 2, global_batch_size: 64, micro_batch_size: 32}
executor: {output_dir: runs/fashion-ddp}
candidates:
  - {name: slow, args: [--lr, 0.001]}
  - {name: middle, args: [--lr, 0.01]}
  - {name: fast, args: [--lr, 0.05]}
