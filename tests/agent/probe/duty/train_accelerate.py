"""Accelerate, whose loaders read a batch ahead and so have ended before their last step."""

import accelerate
import parts

accelerator = accelerate.Accelerator(cpu=True)
network = parts.Network()
model, optimizer, loader, held_out = accelerator.prepare(
    network, parts.make_optimizer(network), parts.training_loader(), parts.validation_loader()
)
for _ in range(parts.EPOCHS):
    for step, batch in enumerate(parts.Timed(loader), 1):
        optimizer.zero_grad()
        accelerator.backward(model(**batch)["loss"])
        optimizer.step()
        if step == parts.CHECKPOINT_EVERY:
            parts.validate(model, held_out)
            accelerator.save_state("checkpoint")
    parts.validate(model, held_out)
parts.finish(network.state_dict())
