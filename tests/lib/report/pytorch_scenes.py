"""Unmodified PyTorch programs, each with one fault. They are forks of one import, so that their
start-up is short, and each records into the folder of its name."""

import gc
import os
import sys
import time

import torch
import transformers
from torch.utils.data import DataLoader
from transformers import Trainer, TrainingArguments


class Samples(torch.utils.data.Dataset):
    def __init__(self, count, seconds=0.0):
        self.count, self.seconds, self.size = count, seconds, 1

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        time.sleep(self.seconds)
        return {"x": torch.ones(self.size)}


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.slope = torch.nn.Parameter(torch.ones(1))

    def forward(self, x):
        return {"loss": (self.slope * x).mean()}


def train(loader, between=None):
    """Calls `between` after the first of two epochs, with the seconds that it has run for."""
    model = Model()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for epoch in range(2):
        for batch in loader:
            model(**batch)["loss"].backward()
            optimizer.step()
        if between and epoch == 0:
            between(model, time.monotonic() - born)


def validation():
    def validate(model, age):
        with torch.no_grad():
            for batch in DataLoader(Samples(4)):
                model(**batch)
                time.sleep(0.4 + age)

    train(DataLoader(Samples(4)), validate)


def saving():
    class Slow:
        def __init__(self, seconds):
            self.seconds = seconds

        def __reduce__(self):
            time.sleep(self.seconds)
            return int, ()

    train(DataLoader(Samples(4)), lambda model, age: torch.save(Slow(1.6 + 4 * age), "saved.pt"))


def gpu_memory():
    def allocate(model, age):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    train(DataLoader(Samples(4)), allocate)


def shared_memory():
    data = Samples(4)
    train(DataLoader(data, num_workers=1), lambda model, age: setattr(data, "size", 8 << 20))


def mistake():
    train(DataLoader(Samples(4)), lambda model, age: {}["key"])


def slow_loader():
    arguments = TrainingArguments(
        "out",
        use_cpu=True,
        disable_tqdm=True,
        save_strategy="no",
        report_to=[],
        num_train_epochs=1,
        per_device_train_batch_size=1,
        ddp_backend="gloo",
    )
    # Under load the steps are slower, and the loader has to stay far slower than they.
    pace = max(0.4, (time.monotonic() - born) / 2)
    data = Samples(16, pace if os.environ["RANK"] == "1" else 0)
    Trainer(Model(), arguments, train_dataset=data).train()


def play(name, variables):
    global born
    born = time.monotonic()
    os.environ.update(variables, RANKFIT_RECORDS=os.path.abspath(name))
    if "RANK" in variables:
        store = "file://" + os.path.abspath("store")
        torch.distributed.init_process_group(
            "gloo", store, rank=int(variables["RANK"]), world_size=2
        )
    globals()[name]()


def main():
    """A fork returns from here, so that it ends as a program does."""
    transformers.logging.set_verbosity_error()
    for name in sys.argv[1:]:
        os.mkdir(name)
        place = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}
        world = [{**place, "RANK": rank, "LOCAL_RANK": rank} for rank in "01"]
        ranks = []
        for variables in world if name == "slow_loader" else [{}]:
            ranks.append(os.fork())
            if not ranks[-1]:
                return play(name, variables)
        for rank in ranks:
            os.waitpid(rank, 0)


if __name__ == "__main__":
    gc.freeze()  # or each fork would copy and walk all objects as it ends
    main()
