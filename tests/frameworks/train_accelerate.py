"""Hands a wrapped loader of 8 samples to Accelerate."""

import os

import rankfit
import torch
from accelerate import Accelerator

loader = rankfit.progress(torch.utils.data.DataLoader(torch.arange(8.0), batch_size=2))
accelerator = Accelerator(cpu=True)
samples = sum(len(batch) for batch in accelerator.prepare(loader))
os.write(1, f"> {accelerator.process_index}/{accelerator.num_processes}:{samples}\n".encode())
accelerator.end_training()
