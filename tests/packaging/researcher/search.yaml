command: [python, train.py]
objective: {metric: val_loss, mode: min, pattern: 'val loss (\S+)'}
algorithm: {rungs: [1, 2]}
resources: {gpus: 2, workers: 1}
candidates:
  - {name: slow, args: [--lr, '0.0001']}
  - {name: fast, args: [--lr, '0.1']}
