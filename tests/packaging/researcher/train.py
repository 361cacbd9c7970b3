"""Plain PyTorch with one loader worker, and no line of rankfit."""

import argparse
import os

import torch
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
options = parser.parse_args()

torch.distributed.init_process_group("gloo")
torch.manual_seed(0)
inputs = torch.randn(256, 8)
data = TensorDataset(inputs, inputs.sum(1, keepdim=True))
loader = DataLoader(data, batch_size=8, sampler=DistributedSampler(data), num_workers=1)
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=options.lr)
for _ in range(2):
    for samples, targets in loader:
        loss = torch.nn.functional.mse_loss(model(samples), targets)
        optimizer.zero_grad()
        loss.backward()
        for parameter in model.parameters():
            torch.distributed.all_reduce(parameter.grad)
        optimizer.step()
    os.write(1, f"val loss {loss.item():.6f}\n".encode())
rank, size = torch.distributed.get_rank(), torch.distributed.get_world_size()
os.write(1, f"> rank {rank} of {size} on {os.environ['SLURMD_NODENAME']}\n".encode())
torch.distributed.destroy_process_group()
