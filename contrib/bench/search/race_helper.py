"""The same training as a candidate that saves at each rung, through rankfit's helper."""

import rankfit.search
import torch
from race_work import BATCH, Training, parse_options
from torch.utils.data import DataLoader

torch.set_num_threads(1)
options = parse_options()
training = Training(options.lr, options.decay)
sampler = rankfit.Sampler(training.data, BATCH)
candidate = rankfit.search.Candidate(sampler, epochs=options.epochs)
loader = DataLoader(training.data, batch_sampler=sampler)
candidate.track(network=training.network, optimizer=training.optimizer)
for epoch in candidate.epochs():
    loss = training.run_epoch(epoch + 1, (batch for batch, _ in candidate.microsteps(loader)))
candidate.finish(loss=loss)
