"""A plain loop."""

import parts
import torch

network = parts.Network()
optimizer = parts.make_optimizer(network)
loader, held_out = parts.Timed(parts.training_loader()), parts.validation_loader()
for _ in range(parts.EPOCHS):
    for step, batch in enumerate(loader, 1):
        optimizer.zero_grad()
        network(**batch)["loss"].backward()
        optimizer.step()
        if step == parts.CHECKPOINT_EVERY:
            parts.validate(network, held_out)
            torch.save([network.state_dict(), optimizer.state_dict()], "checkpoint")
    parts.validate(network, held_out)
parts.finish(network.state_dict())
