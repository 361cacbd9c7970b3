"""A training that knows nothing of any search, and prints its validation loss."""

import torch
from race_work import Training, parse_options

torch.set_num_threads(1)
options = parse_options()
training = Training(options.lr, options.decay)
loader = training.loader()
for epoch in range(1, options.epochs + 1):
    print(f"epoch {epoch}: val loss {training.run_epoch(epoch, loader):.6f}")
