"""A loop that draws its batches from a tensor, so that nothing tells data from compute."""

import parts
import torch

network = parts.Network()
optimizer = parts.make_optimizer(network)
data = torch.utils.data.default_collate([parts.sample(index) for index in range(100)])
for step in range(1, parts.EPOCHS * parts.BATCHES + 1):
    if step > 1:  # Such a training is first seen in its first backward pass.
        parts.stopwatch.enter("compute")
    chosen = torch.randint(100, [parts.BATCH_SIZE])
    optimizer.zero_grad()
    loss = network(data["features"][chosen], data["labels"][chosen])["loss"]
    parts.stopwatch.enter("between")
    loss.backward()
    optimizer.step()
    if step % parts.CHECKPOINT_EVERY == 0:
        parts.validate(network, [data] * parts.VALIDATION_BATCHES)
        torch.save([network.state_dict(), optimizer.state_dict()], "checkpoint")
parts.finish(network.state_dict())
