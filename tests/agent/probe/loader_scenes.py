"""The programs of test_workers.py. Each runs in a fork, so that they share one import of PyTorch.

A scene takes a job's options, trains, and checks what it has been given. Its output is
kept for the test. Most scenes under `auto` set the counts themselves, so that no load changes them.
"""

import atexit
import collections
import concurrent.futures
import ctypes
import gc
import importlib
import itertools
import os
import random
import resource
import signal
import sys
import threading
import time
import weakref
from pathlib import Path

import numpy
import torch
from torch.utils import data

SAMPLES, BATCH = 96, 2
PATIENCE = 150  # seconds for a scene, of which the longest takes 5
SCENES = {}
HOOKS = [
    (data.DataLoader, "_get_iterator", data.DataLoader._get_iterator),
    (data.dataloader._BaseDataLoaderIter, "__init__", data.dataloader._BaseDataLoaderIter.__init__),
    (data.dataloader._BaseDataLoaderIter, "_reset", data.dataloader._BaseDataLoaderIter._reset),
]


def scene(function):
    SCENES[function.__name__] = function
    return function


def probes(name):
    return importlib.import_module(f"_rankfit_probe.workers.{name}")


def start_afresh(workers=None, mode="set"):
    """As a new process in a job with these options. Without workers, the hooks are taken out."""
    probes("hooks")._history.__init__()
    probes("hooks")._history.steps = 0 if workers else 100  # Unseen passes are worth no line.
    is_auto = workers == "auto"
    request = {"mode": mode, "workers": 2 if is_auto else workers, "auto": str(int(is_auto))}
    probes("hooks").loader_request.update(request)
    for owner, name, hook in HOOKS:
        setattr(owner, name, hook if workers else hook.__wrapped__)
    torch.manual_seed(0)
    random.seed(0)
    numpy.random.seed(0)


class Augmented(data.Dataset):
    def __init__(self, length=SAMPLES):
        self.length = length

    def __len__(self):
        return self.length

    def noise(self):
        return [torch.rand(()).item(), random.random(), numpy.random.rand()]

    def __getitem__(self, index):
        worker = data.get_worker_info()
        place = [worker.id, worker.num_workers] if worker else [-1, 0]
        return torch.tensor([index, *self.noise()], dtype=torch.float64), torch.tensor(place)


class Stream(data.IterableDataset):
    def __iter__(self):
        return map(Augmented().__getitem__, range(8))


def as_arrays(samples):
    """Tensors travel through shared memory, which costs more than all else in a scene."""
    return [numpy.stack(part) for part in zip(*samples)]


def loader(dataset=None, workers=1, **options):
    options.setdefault("collate_fn", as_arrays)
    if not options.keys() & {"sampler", "batch_sampler", "shuffle"}:
        options["shuffle"] = True
    if "batch_sampler" not in options:
        options.setdefault("batch_size", BATCH)
    return data.DataLoader(dataset or Augmented(), num_workers=workers, **options)


class Descent(torch.optim.Optimizer):
    """PyTorch's own optimizers import its compiler, which doubles the cost of these scenes."""

    add_param_group = torch.optim.Optimizer.add_param_group.__wrapped__

    @torch.no_grad()
    def step(self):
        for weights in self.param_groups[0]["params"]:
            weights -= 0.001 * weights.grad


class Training:
    """Keeps what it was fed. Its dropout draws from the generator that seeds the next pass."""

    def __init__(self):
        self.model = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(4, 1)).double()
        self.optimizer = Descent(self.model.parameters(), {})
        self.rows, self.ids, self.counts = [], [], set()

    def take(self, batch):
        self.rows += batch[0].tolist()
        self.ids.append(batch[1][0, 0].item())
        self.counts.add(batch[1][0, 1].item())
        self.model(torch.as_tensor(batch[0])).sum().backward()

    def run(self, batches, epochs=1):
        for _ in range(epochs):
            for batch in batches:
                self.take(batch)
                self.optimizer.step()
        return self

    def result(self):
        return self.rows, [each.tolist() for each in self.model.parameters()]


def counts_of(batches):
    return {batch[1][0, 1].item() for batch in batches}


# ---- With a number ----


@scene
def number():
    for options in ({}, {"persistent_workers": True}):
        start_afresh(3)
        given = Training().run(loader(Augmented(16), **options), 2)
        start_afresh()
        asked = Training().run(loader(Augmented(16), 3, **options), 2)
        assert given.counts == {3} and given.result() == asked.result()


@scene
def validation():
    start_afresh(3)
    training, batches = Training(), loader(Augmented(12))
    ordered, shuffled, smaller = (
        loader(Augmented(12), shuffle=False),
        *map(loader, (Augmented(12), Augmented(4))),
    )
    assert counts_of(ordered) == {1}
    for _ in range(2):
        with torch.no_grad():
            assert counts_of(loader(Augmented(12))) == {1}
        training.run(batches)
        training.model.eval()
        assert counts_of(shuffled) == counts_of(smaller) == counts_of(ordered) == {1}
    assert training.counts == {3}


@scene
def look_before_training():
    start_afresh(3)
    held_out = loader(Augmented(4))
    next(iter(held_out))
    assert Training().run(loader(Augmented(12))).counts == {3}
    assert counts_of(held_out) == {1} and held_out.num_workers == 1


@scene
def new_loader_for_each_epoch():
    start_afresh(2)
    training = Training()
    for _ in range(2):
        training.run(loader(Augmented(8)))
        training.model.eval()
        assert counts_of(loader(Augmented(8))) == {1}
    assert training.counts == {2}


@scene
def own_subclass():
    """It cannot be hashed, and a loader that is built from it has the script's count."""

    class Compared(data.DataLoader):
        def __eq__(self, other):
            return True

    start_afresh(2)
    batches = Compared(Augmented(8), BATCH, True, num_workers=1)
    assert Training().run(batches).counts == {2} and batches.num_workers == 1
    batches.num_workers = 0
    assert Training().run(batches).counts == {0}


@scene
def nothing_is_kept_alive():
    def look(**options):
        samples = torch.zeros(4)

        class Local(Augmented):
            def noise(self):
                return samples[:3].tolist()

        dataset = Local()
        next(iter(loader(dataset, **options)))
        return weakref.ref(dataset), weakref.ref(samples)

    gc.disable()
    for workers, is_persistent in ((2, True), (2, False), ("auto", True)):
        start_afresh(workers)
        dataset, samples = look(persistent_workers=is_persistent)
        assert dataset() is None and not children()
        gc.collect()  # A class is part of a cycle.
        assert samples() is None


@scene
def persistent_from_before_training():
    start_afresh(3)
    batches = loader(Augmented(24), persistent_workers=True)
    with torch.no_grad():
        assert counts_of(batches) == {1}
    assert Training().run(batches).counts == {1}


@scene
def no_workers():
    start_afresh(3)
    assert Training().run(loader(Augmented(8), 0)).counts == {0}


@scene
def force():
    """The workers fork even in a rank that was spawned, as the data may not pickle."""
    start_afresh(3, "force")
    torch.multiprocessing.set_start_method("spawn")
    given = Training().run(loader(Augmented(12), 0, shuffle=False), 2)
    assert counts_of(loader(Augmented(12), 0, shuffle=False)) == {0}
    start_afresh("auto", "force")
    unpicklable = loader(Augmented(24), 0, collate_fn=lambda samples: as_arrays(samples))
    assert set(Training().run(Steered(unpicklable, 2)).ids) == {0, 1}
    start_afresh()
    forking = loader(Augmented(12), 3, shuffle=False, multiprocessing_context="fork")
    asked = Training().run(forking, 2)
    assert given.counts == {3} and given.result() == asked.result()


@scene
def doubt():
    start_afresh(3)
    assert Training().run(loader(Augmented(8), shuffle=False), 2).counts == {1}


@scene
def iterable():
    start_afresh(3, "force")
    assert Training().run(loader(Stream(), shuffle=False)).counts == {1}


@scene
def reads_variable():
    os.environb[b"RANKFIT_WORKERS"] = b"4"
    start_afresh(4)
    assert dict(os.environ) and Training().run(loader(Augmented(8))).counts == {4}
    start_afresh(4)
    workers = int(os.environ.get("RANKFIT_WORKERS", "0")) // 2
    assert Training().run(loader(Augmented(8), workers)).counts == {2}


@scene
def several():
    def train(workers):
        training, loaders = Training(), [loader(Augmented(n), workers) for n in (12, 8)]
        for _ in range(2):
            for pair in zip(*loaders):
                training.take(pair[0])
                training.run(pair[1:])
        return training

    start_afresh(3)
    given = train(1)
    start_afresh()
    assert given.counts == {1} and given.result() == train(1).result()
    start_afresh(3, "force")
    assert train(0).counts == {0}


@scene
def several_with_own_sampler():
    """Such a pass cannot begin again, so its loader keeps the job's count, and the line says so."""
    start_afresh(2)
    first, second = iter(loader(sampler=DrawingSampler())), iter(loader())
    assert Training().run([next(first)]).counts == {2} and next(second)[1][0, 1] == 1


@scene
def stateful():
    class OwnIterators(data.DataLoader):
        def _get_iterator(self):
            return data.dataloader._MultiProcessingDataLoaderIter(self)

        def state_dict(self):
            return {"workers": self.num_workers}

    start_afresh(3)
    assert Training().run(OwnIterators(Augmented(8), BATCH, True, num_workers=1)).counts == {1}


@scene
def no_loader():
    start_afresh(3)
    Training().run([(torch.ones(2, 4).double(), torch.zeros(2, 2))] * 12)


@scene
def no_optimizer():
    start_afresh(3)
    assert counts_of(loader(Augmented(8))) == {3}


@scene
def other_rank():
    os.environ.update(RANK="1", WORLD_SIZE="2")
    start_afresh(3)
    assert Training().run(loader(Augmented(8))).counts == {3}


# ---- Under auto ----


class Steered:
    """A loader whose count moves on every 10 batches, in place of the tuner's own decisions."""

    def __init__(self, batches, *counts, most_batches=None):
        probes("tuner").Tuner.has_seen_enough = lambda *_: False
        self.batches, self.counts, self.most_batches = (
            batches,
            itertools.cycle(counts),
            most_batches,
        )

    def __iter__(self):
        self.iterator = iter(self.batches)
        for number, batch in enumerate(itertools.islice(self.iterator, self.most_batches), 1):
            if number % 10 == 7:
                self.iterator._tuning.tuner.change_to(next(self.counts), None)
            yield batch


def go_to(count):
    """The count that the tuner picks as soon as it may, if there is room for it."""
    tuner = probes("tuner").Tuner
    tuner.has_seen_enough = lambda self, _: self._batches >= 5

    def decide(self, _, room):
        most, limit = room(1e6)  # With such slow batches, any start is worth its time.
        self.change_to(*(count, None) if count <= most else (max(most, self.count), limit))

    tuner.decide = decide


def children():
    """Those that have not ended."""
    return len(torch.multiprocessing.active_children())


def wait_until(condition):
    while not condition():
        time.sleep(0.02)


def same_at_any_count(make_loader, most_batches=None):
    results = []
    for own, counts in ((1, [1]), (2, [1, 4, 2, 3])):
        start_afresh("auto")
        steered = Steered(make_loader(own), *counts, most_batches=most_batches)
        training = Training().run(steered, 2)
        assert max(training.ids) == max(counts) - 1
        results.append(training.result())
    assert results[0] == results[1]
    return results[0][0]


def assert_whole_and_fresh(rows):
    for epoch in (rows[:SAMPLES], rows[SAMPLES:]):
        assert sorted(row[0] for row in epoch) == list(range(SAMPLES))
    noise = [number for row in rows for number in row[1:]]
    assert len(set(noise)) > 0.99 * len(noise)


@scene
def auto():
    rows = same_at_any_count(lambda own: loader(workers=own))
    assert_whole_and_fresh(rows)
    start_afresh()
    assert [row[0] for row in Training().run(loader(), 2).rows] == [row[0] for row in rows]
    wait_until(lambda: not children())


def stand_in_for_pinning():
    """PyTorch's thread runs as it does with a GPU, and copies each batch."""
    torch.accelerator.is_available = lambda: True
    torch.accelerator.current_accelerator = torch.accelerator.set_device_index = lambda *_, **__: (
        None
    )
    torch.accelerator.current_device_index = int
    torch.Tensor.pin_memory = lambda tensor: tensor.clone()


@scene
def auto_persistent_and_pinned():
    stand_in_for_pinning()
    options = {"persistent_workers": True, "pin_memory": True, "timeout": PATIENCE}
    options["collate_fn"] = None
    assert_whole_and_fresh(same_at_any_count(lambda own: loader(workers=own, **options)))


@scene
def auto_broken_off():
    same_at_any_count(
        lambda own: loader(
            Augmented(72), own, persistent_workers=True, generator=torch.Generator().manual_seed(1)
        ),
        most_batches=33,
    )


@scene
def auto_ends_workers():
    """One of them has a thread that never ends."""

    def start_thread(number):
        if number == 2:
            threading.Thread(target=threading.Event().wait, daemon=False).start()

    start_afresh("auto")
    probes("worker")._SECONDS_TO_END = 2
    batches = loader(Slow(100000), collate_fn=None, worker_init_fn=start_thread)
    batches = iter(Steered(batches, 4, *[1] * 100000))
    Training().run(itertools.islice(batches, 12))
    assert children() == 4
    wait_until(lambda: next(batches) and children() == 1)


@scene
def auto_error_of_signal_handler():
    """It comes between two forks. The data set makes its own batches."""

    class Batches(Augmented):
        def __getitem__(self, indices):
            return data.default_collate([Augmented()[index] for index in indices])

    def ring(*_):
        raise TimeoutError

    def add_worker(*arguments):
        add(*arguments)
        signal.raise_signal(signal.SIGUSR1)

    start_afresh("auto")
    signal.signal(signal.SIGUSR1, ring)
    add, probes("pool").Pool._add_worker = probes("pool").Pool._add_worker, add_worker
    go_to(3)
    sampler = data.BatchSampler(data.RandomSampler(range(40)), BATCH, False)
    batches, training, errors = (
        iter(loader(Batches(), sampler=sampler, batch_size=None, collate_fn=None)),
        Training(),
        0,
    )
    for _ in range(3):
        try:
            training.run(batches)
        except TimeoutError:
            errors += 1
    assert (errors, max(training.ids)) == (2, 2)
    assert sorted(row[0] for row in training.rows) == list(range(40))


@scene
def auto_in_thread():
    """A fork would copy the locks that a step holds, so it comes while the training waits."""

    def read():
        wait_until(lambda: is_stepping)
        return set(itertools.islice(ids, 12))

    start_afresh("auto")
    go_to(2)
    ids, is_stepping = (batch[1][0, 0] for batch in loader(Augmented(100000))), False
    with concurrent.futures.ThreadPoolExecutor(1) as reader:
        first, done = reader.submit(read), []
        first.add_done_callback(done.append)
        is_stepping = True
        wait_until(lambda: done)
        assert first.result() == {0} and reader.submit(any, ids).result()
    ids.close()


@scene
def auto_seeds_of_rank():
    """Ranks that share a seed differ by their worker_init_fn alone."""

    def rows(rank):
        start_afresh("auto")
        batches = loader(Augmented(40), worker_init_fn=lambda id: random.seed(100 * rank + id))
        return Training().run(Steered(batches, 3)).rows

    first, second = rows(0), rows(1)
    assert first == rows(0) and all(a[2] != b[2] for a, b in zip(first, second))


@scene
def auto_any_world_size():
    import rankfit

    def epochs(world_size, micro_batch, count):
        found = collections.defaultdict(dict)
        for rank in range(world_size):
            start_afresh("auto")
            torch.manual_seed(rank + count)
            sampler = rankfit.Sampler(64, 8, micro_batch, world_size=world_size, rank=rank)
            batches = loader(data.Subset(Augmented(), range(64)), batch_sampler=sampler)
            for number, epoch in enumerate((0, 1, 1)):
                sampler.set_epoch(epoch)
                rows = Training().run(Steered(batches, count)).rows
                found[number].update({row[0]: row[1:] for row in rows})
        return found

    alone = epochs(1, 4, 1)
    assert len(alone[0]) == 64 and alone == epochs(2, 2, 3)
    assert len({tuple(noise) for epoch in alone.values() for noise in epoch.values()}) == 3 * 64


@scene
def auto_resumed_candidate():
    """A search's helpers seed their batches, and the Trainer resumes by skipping some."""
    import rankfit
    from rankfit._seeds import Seeds

    class Skipping(data.BatchSampler):
        def __iter__(self):
            return itertools.islice(self.sampler, self.batch_size, None)

    def train(batches, count):
        training = Training().run(Steered(batches, count))
        assert max(training.ids) == count - 1
        return training.rows

    def own_loader(skipped, count):
        start_afresh("auto")
        Seeds().begin_pass(whole := loader(Augmented(40)), epoch=1)
        skipping = Skipping(whole.batch_sampler, skipped, False) if skipped else whole.batch_sampler
        return train(loader(whole.dataset, batch_sampler=skipping), count)

    assert own_loader(3, 2) == own_loader(0, 1)[3 * BATCH :]
    start_afresh("auto")
    sampler = rankfit.Sampler(32, BATCH, BATCH, world_size=1, rank=0)
    sampler._seeds = Seeds()
    train(loader(batch_sampler=sampler), 2)


class OwnGenerator(Augmented):
    def __init__(self):
        super().__init__()
        self.transforms = [lambda rng=numpy.random.default_rng(0): rng.random()]  # noqa: B008

    def noise(self):
        return [self.transforms[0]()] * 3


class GeneratorOnlyAtFirst(Augmented):
    def __init__(self):
        super().__init__()
        self.rng, self.cache, self.pid = random.Random(0), {}, None
        self.offset = self.rng.random()

    def noise(self):
        self.pid, self.cache[len(self.cache)] = os.getpid(), 1
        return [self.offset] * 3


class LateGenerator(Augmented):
    rng = None

    def noise(self):
        self.rng = self.rng or torch.Generator().manual_seed(0)
        return torch.rand(3, generator=self.rng).tolist()


class Counting(Augmented):
    calls = 0

    def noise(self):
        self.calls += 1
        return [self.calls] * 3


class SeededById(Augmented):
    def noise(self):
        return numpy.random.default_rng(data.get_worker_info().id).random(3).tolist()


shared_rng = random.Random(0)


def collate_with_global_generator(samples):
    shared_rng.shuffle(samples)
    return data.default_collate(samples)


class DrawingSampler(data.Sampler):
    def __iter__(self):
        return (random.randrange(SAMPLES) for _ in range(SAMPLES))


class Repeating:
    """Keeps a loader's workers from one epoch to the next, as many scripts do."""

    def __init__(self, generator):
        self.sampler = data.BatchSampler(
            data.RandomSampler(range(8), generator=generator), 2, False
        )

    def __iter__(self):
        while True:
            yield from self.sampler


class Slotted:
    __slots__ = ("rng",)

    def __init__(self):
        self.rng = random.Random(0)

    def __call__(self, samples):
        return data.default_collate(self.rng.sample(samples, len(samples)))


def dependence(batches):
    start_afresh("auto")
    go_to(2)
    ids = set(Training().run(itertools.islice(batches, 12)).ids)
    why = probes("hooks")._history.trained.tuning.dependence
    assert ids == ({0} if why else {0, 1})
    return why


@scene
def auto_held():
    assert "generator of its own" in dependence(loader(OwnGenerator()))
    assert "`shared_rng`" in dependence(loader(collate_fn=collate_with_global_generator))
    assert "`rng`" in dependence(loader(data.ConcatDataset([LateGenerator()])))
    assert "`calls`" in dependence(loader(Counting()))
    assert "worker's id" in dependence(loader(SeededById()))
    assert "sampler draws" in dependence(loader(sampler=DrawingSampler()))
    assert "generator of its own" in dependence(loader(collate_fn=Slotted()))
    assert "sampler draws" in dependence(loader(batch_sampler=Repeating(None)))
    assert dependence(loader(batch_sampler=Repeating(torch.Generator()))) is None
    batches = loader(GeneratorOnlyAtFirst())
    assert dependence(batches) is None
    batches.collate_fn = collate_with_global_generator
    assert set(Training().run(batches).ids) == {0}


@scene
def auto_changed_data_set():
    """Workers keep the data set as it was when they began, so a later one may not differ."""

    class Scaled(Augmented):
        scale = 1

        def noise(self):
            return [self.scale] * 3

    start_afresh("auto")
    batches, training = Steered(loader(Scaled(40)), 3), Training()
    for batch in batches:
        training.run([batch])
        batches.batches.dataset.scale = 2
    assert {row[1] for row in training.rows} == {1}
    assert set(Training().run(batches).ids) == {0, 1, 2}


@scene
def auto_ready_for_two_workers():
    class TwoHandles(Augmented):
        def noise(self):
            return super().noise() if [1, 1][data.get_worker_info().id] else None

    def train(*counts, dataset=None, **options):
        start_afresh("auto")
        return Training().run(Steered(loader(dataset, 2, **options), *counts), 2).result()

    assert train(4, dataset=TwoHandles()) == train(2)
    assert train(4, worker_init_fn=[1, 1].__getitem__) == train(2)


@scene
def auto_error_of_data_set():
    class Corrupt(Augmented):
        def __getitem__(self, index):
            if index == 50:
                raise LookupError("sample 50 is corrupt")
            return super().__getitem__(index)

    start_afresh("auto", "force")
    training = Training()
    try:
        training.run(Steered(loader(Corrupt(), shuffle=False), 4))
    except LookupError as error:
        assert "sample 50 is corrupt" in str(error)
    assert [row[0] for row in training.rows] == list(range(50))


@scene
def auto_dead_worker():
    start_afresh("auto")
    steered = Steered(loader(Augmented(100000)), 3)
    batches = iter(steered)
    Training().run(itertools.islice(batches, 12))
    pool = steered.iterator
    wait_until(lambda: pool._data_queue.qsize() == pool._tasks_outstanding)  # It holds no lock.
    try:
        os.kill(pool._workers[2].pid, signal.SIGKILL)
        time.sleep(PATIENCE)
    except RuntimeError as error:
        assert "DataLoader worker" in str(error)
    else:
        raise AssertionError("its death went unnoticed")


@scene
def auto_unexpected():
    loop = data._utils.worker._worker_loop
    data._utils.worker._worker_loop = lambda *arguments, more=None: loop(*arguments)
    start_afresh("auto")
    given = Training().run(loader(Augmented(8)))
    start_afresh()
    assert given.result() == Training().run(loader(Augmented(8))).result()


class Slow(Augmented):
    def __getitem__(self, index):
        time.sleep(0.1)
        return super().__getitem__(index)


def tuned_until(condition, dataset):
    start_afresh("auto")
    training = Training()
    for batch in loader(dataset):
        training.run([batch])
        assert not probes("hooks")._history.trained.reason
        if condition(probes("hooks")._history.trained):
            return training
    raise AssertionError("the data ended first")


@scene
def auto_spawned():
    def train(count, method):
        start_afresh("auto")
        batches = loader(Augmented(32), multiprocessing_context=method)
        return Training().run(Steered(batches, count))

    os.environ["PYTHONPATH"] = "/nowhere"
    torch.multiprocessing.set_forkserver_preload(["torch"])
    spawned = train(2, "forkserver")
    assert max(spawned.ids) == 1 and spawned.result() == train(1, "fork").result()


@scene
def auto_storage():
    """The real tuner. Any load leaves this loader late, and is hidden from it."""
    probes("worker")._waited_for_cpu = float
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    tuned_until(lambda known: known.workers > 2, Slow(100000))


def start_slowly(_):
    end = time.process_time() + 0.3
    while time.process_time() < end:
        pass


@scene
def auto_slow_start():
    """A second worker would save less of a pass than it takes to start."""
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    bounds, tuner = [], probes("tuner").Tuner
    tuner.has_seen_enough = lambda *_: True
    tuner.decide = lambda _, _cpus, bound: bounds.append(bound(0.05))
    for is_persistent in (False, True):
        start_afresh("auto")
        options = {"worker_init_fn": start_slowly, "persistent_workers": is_persistent}
        Training().run(loader(Augmented(16), **options))
        assert bounds[-1] == (4, "most") if is_persistent else bounds[-1] <= (1, "start")


@scene
def auto_memory():
    class Hungry(Augmented):
        def noise(self):
            self.cache = getattr(self, "cache", None) or b"x" * (100 << 20)
            return super().noise()

    own = probes("room").figures_in("/proc/self/status")["VmRSS"] >> 20
    os.environ["SLURM_MEM_PER_NODE"] = str(own + 450)
    go_to(8)
    tuned_until(lambda known: known.tuning.tuner.limit == "memory", Hungry(100000))
    assert probes("hooks")._history.trained.workers == 2


@scene
def auto_files():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 45, limits[1]))
    go_to(8)
    tuned_until(lambda known: known.tuning.tuner.limit == "files", Augmented(1000))
    assert probes("hooks")._history.trained.workers <= 2


def use_small_shared_memory(mebibytes):
    libc, user, group = ctypes.CDLL(None), os.getuid(), os.getgid()
    assert libc.unshare(0x10000000 | 0x20000) == 0  # a new user and mount namespace
    for name, text in {"setgroups": "deny", "uid_map": user, "gid_map": group}.items():
        Path("/proc/self", name).write_text(text if text == "deny" else f"{text} {text} 1")
    assert libc.mount(b"none", b"/dev/shm", b"tmpfs", 0, b"size=%dM" % mebibytes) == 0


@scene
def auto_shared_memory():
    class Growing(Augmented):
        def __getitem__(self, index):
            if data.get_worker_info().id:
                kept.append(torch.zeros(16 << 10).share_memory_())
            return *super().__getitem__(index), torch.zeros(32 << 10)

    use_small_shared_memory(12)
    room, kept = probes("room"), []
    footprint = room.Footprint(memory=1, batch_bytes=1 << 20)
    for to_come, more in ((0, 4), (6, 2)):
        found, limit = room.room_for(footprint, room.Load(2, 3, to_come))
        assert (round(found), limit) == (more, "shared_memory")
    probes("tuning")._SECONDS_BETWEEN_LOOKS_AT_ROOM = 0
    start_afresh("auto")
    steered = Steered(loader(Growing(100000), collate_fn=None), 3)
    training = Training().run(itertools.islice(iter(steered), 7))
    tuner = steered.iterator._tuning.tuner
    while tuner.count > 1 or children() > 1:
        training.run([next(steered.iterator)])
    assert tuner.limit == "shared_memory" and training.ids.count(2) > 10


@scene
def footprint_of_view():
    whole = torch.zeros(1000, dtype=torch.uint8)
    assert probes("worker")._footprint({"views": [whole[:1], whole[1:2]]})[1:] == (1000, 1)


@scene
def memory_of_cgroups():
    """The job has the limit, and 30 MiB of its use are cache. The task and the root have none."""
    room, mebibyte = probes("room"), 1 << 20
    room._CGROUPS, room._OWN_CGROUPS = Path("cgroups"), Path("cgroup")
    for lines, top, limit, use, prefix, no_limit in (
        ("0::/job/task", "", "max", "current", "", "max"),
        ("4:memory:/job/task\n0::/", "memory", "limit_in_bytes", "usage_in_bytes", "total_", 2**62),
    ):
        room._OWN_CGROUPS.write_text(lines + "\n")
        for level, most in (("job/task", no_limit), ("job", 200 * mebibyte)):
            (folder := room._CGROUPS / top / level).mkdir(parents=True, exist_ok=True)
            (folder / f"memory.{limit}").write_text(f"{most}\n")
            (folder / f"memory.{use}").write_text(f"{150 * mebibyte}\n")
            stat = {"shmem": 40, f"{prefix}active_file": 10, f"{prefix}inactive_file": 20}
            rows = (f"{name} {size * mebibyte}\n" for name, size in stat.items())
            (folder / "memory.stat").write_text("".join(rows))
        for ranks, more in (("1", 8), ("4", 2)):
            os.environ["LOCAL_WORLD_SIZE"] = ranks
            assert room.room_for(room.Footprint(10 * mebibyte), room.Load(2)) == (more, "memory")


def run(folder):
    os.chdir(folder)
    os.environ["RANKFIT_RECORDS"] = str(folder / "records")
    with open("output", "w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    signal.alarm(PATIENCE)
    SCENES[folder.name]()
    if folder.name not in ("auto_broken_off", "auto_persistent_and_pinned"):
        atexit._run_exitfuncs()  # The rest of Python's own end takes half a second.
        os._exit(0)


def main(top, *names):
    sys.path.append(str(Path(__file__).resolve().parents[3] / "build/python"))
    data.DataLoader.check_worker_number_rationality = lambda _: None  # It counts the CPUs.
    for name in ("popen_fork", "queues", "sharedctypes", "synchronize"):
        importlib.import_module(f"multiprocessing.{name}")
    gc.freeze()  # or a collection in each fork would copy all of these pages
    for name in names or SCENES:
        folder = Path(top, name)
        (folder / "records").mkdir(parents=True)
        if (pid := os.fork()) == 0:
            return run(folder)
        (folder / "status").write_text(str(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))


if __name__ == "__main__":
    main(*sys.argv[1:])
