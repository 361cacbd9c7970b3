"""Programs for test_hooks.py. Each runs in a fork, so that they share the import of PyTorch.

The arguments are a folder and the names of scenes. Each scene runs in a folder of its name there,
which gets its `output`, its `status` and its `records`. A scene prints what the probe must not
change, and leaves in `slept` the seconds that it has spent on each part.
"""

import contextlib
import copy
import functools
import gc
import inspect
import json
import multiprocessing
import os
import pickle
import queue
import random
import signal
import sys
import threading
import time
import warnings
import weakref
from collections import Counter
from pathlib import Path

import torch
import torch._dynamo
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader

sys.path.append(str(Path(__file__).resolve().parents[2] / "runtime/python"))

SLEPT = Counter()
NAP = 0.05


def sleep(part, seconds=NAP):
    time.sleep(seconds)
    SLEPT[part] += seconds


def make_model():
    torch.manual_seed(0)
    model = nn.Linear(2, 2)
    return model, torch.optim.SGD(model.parameters(), 0.1)


def train(batches, model=None, optimizer=None):
    if model is None:
        model, optimizer = make_model()
    for batch in batches:
        model(batch).sum().backward()
        optimizer.step()
    return model


def loader(batches=4, **options):
    return DataLoader(torch.arange(4.0 * batches).view(-1, 2), 2, **options)


def join(rank=0, size=1):
    dist.init_process_group("gloo", f"file://{Path.cwd()}/store", rank=rank, world_size=size)


def wait_for(condition):
    while not condition():
        time.sleep(0.01)


def wait_for_workers(count):
    wait_for(lambda: len(multiprocessing.active_children()) == count)


# ---- These must print the same with the probe as without it. ----


class RandomLength(torch.utils.data.Sampler):
    def __init__(self):
        pass

    def __len__(self):
        return 4 + 0 * random.randrange(9)

    def __iter__(self):
        return iter(range(4))


def saves(tensor: torch.Tensor):
    torch.save(tensor, "scripted")


def identities():
    random.seed(0)
    join()
    model = train(loader(shuffle=True))
    train(loader(sampler=RandomLength()), model, torch.optim.SGD(model.parameters(), 0.1))
    print(model.weight.tolist(), torch.rand(1), random.random())
    print(type(iter(loader())), vars(loader()).keys(), model.weight._backward_hooks)
    functions = torch.save, dist.all_reduce, DataLoader.__iter__, nn.Module.eval
    for function in (*functions, torch.Tensor.backward, torch.cuda.Stream.wait_event):
        print(inspect.signature(function).parameters.keys(), function.__qualname__)
        assert pickle.loads(pickle.dumps(function)) is function
    print(len(pickle.loads(pickle.dumps(loader()))), copy.deepcopy(model).eval())
    print(torch.jit.script(model)(torch.ones(2)), torch.jit.script(saves).code)
    print(len(threading.enumerate()), signal.pthread_sigmask(signal.SIG_BLOCK, []))
    print(sys.excepthook is sys.__excepthook__, gc.isenabled(), torch.cuda.is_initialized())


def lifetimes():
    gc.disable()
    model, optimizer = make_model()
    for persistent in False, True:
        batches = loader(num_workers=1, persistent_workers=persistent)
        for batch in batches:
            train([batch], model, optimizer)
            break
        wait_for_workers(persistent)
        train(batches, model, optimizer)
        watched = [weakref.ref(each) for each in (batch, batches, batches.dataset)]
        del batch, batches
        print([each() for each in watched])
        wait_for_workers(0)
    watched = [weakref.ref(each) for each in (model, optimizer)]
    del model, optimizer
    gc.collect()
    print([each() for each in watched])


class Failing(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        if index == 3:
            raise torch.cuda.OutOfMemoryError("the secret")
        return torch.ones(2)


def failure():
    train(DataLoader(Failing()))


def compiled():
    from torch._dynamo.utils import counters

    def backend(graph, _):
        print([str(node.target) for node in graph.graph.nodes if node.op == "call_function"][-3:])
        return graph.forward

    def reduce(tensor):
        if torch.__version__ >= "2.13":
            model.eval()
        dist.all_reduce(tensor)
        return model(tensor)

    def epoch():
        for batch in loader():
            model(batch).sum().backward()
            optimizer.step()
        torch.save(model.state_dict(), "weights")

    join()
    model, optimizer = make_model()
    train(loader(), model, optimizer)
    print(torch.compile(reduce, backend=backend, fullgraph=True)(torch.ones(2)))
    step = torch.compile(optimizer.step, backend=backend)
    for batch in loader():
        model(batch).sum().backward()
        step()
    print(sum(counters["graph_break"].values()))
    torch.compile(epoch, backend=backend)()
    tried = [code() for code in torch._dynamo.convert_frame.input_codes.seen]
    print([code.co_name for code in tried if code and "_rankfit_probe" in code.co_filename])
    print(len(tried) > 3)
    print(model.weight.tolist())


def compiled_autograd():
    import rankfit
    from torch._dynamo import compiled_autograd

    join()
    torch._dynamo.config.optimize_ddp = "python_reducer"
    model, optimizer = make_model()
    shared = nn.parallel.DistributedDataParallel(model)
    rankfit.time_ddp(shared)
    enable = getattr(compiled_autograd, "_enable", None) or compiled_autograd.enable
    with enable(torch.compile(backend="eager", fullgraph=True)):
        train(rankfit.progress(loader()), torch.compile(shared, backend="eager"), optimizer)
    print(model.weight.tolist())


def group_in_python():
    class Group(dist.ProcessGroup):
        pass

    class Work(dist.Work):
        def wait(self, timeout=None):
            return "mine"

    join()
    train(loader())
    with contextlib.suppress(RuntimeError):  # It has no backend.
        Group(0, 1).allreduce([torch.ones(1)])
    print(Work().wait())


# ---- These are held against their records. ----


class Trains(torch.utils.data.Dataset):
    """As an adversarial augmentation does."""

    def __len__(self):
        return 2

    def __getitem__(self, index):
        train(loader())
        return torch.ones(2)


def preparation():
    make_model()
    for context in "fork", None:
        list(DataLoader(Trains(), num_workers=int(bool(context)), multiprocessing_context=context))
    torch.save(sum(loader()), "mean")
    dist.TCPStore("127.0.0.1", 0, 1, is_master=True)


def inference():
    model = make_model()[0].eval()
    for batch in loader():
        with torch.no_grad():
            model(batch)
        sleep("compute")
    sleep("nowhere", 2)


def compilation():
    def backend(graph, _):
        weight = torch.ones(1, requires_grad=True)
        torch.autograd.grad(weight.sum(), weight)  # as Inductor does, to trace the backward pass
        sleep("nowhere", 2)
        return graph.forward

    model, optimizer = make_model()
    train(loader(), torch.compile(model, backend=backend), optimizer)


def evaluation():
    model, optimizer = make_model()
    for index, batch in enumerate(loader(12)):
        train([batch], model, optimizer)
        if index == 5:
            model.eval()
            sleep("validation", 0.5)
            model.train()


def background_thread():
    batches = queue.Queue(1)
    threading.Thread(target=lambda: [*map(batches.put, loader(20))]).start()
    train(batches.get() for _ in range(20))


def training_thread():
    threading.Thread(target=train, args=[loader(6)]).start()


def skipped_steps():
    model, optimizer = make_model()
    scaler = torch.amp.GradScaler("cpu")
    for index, batch in enumerate(loader(6)):
        scaler.scale(model(batch).sum() * (float("inf") if index < 3 else 1)).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()


class SlowToSave(dict):
    def __reduce__(self):
        sleep("saving")
        return dict, ()

    def items(self):
        sleep("saving")
        return super().items()


def saving():
    import safetensors.torch
    from torch.distributed import checkpoint

    warnings.simplefilter("ignore")
    train(loader())
    torch.save(SlowToSave(), "zipped")
    torch.save(SlowToSave(), "legacy", _use_new_zipfile_serialization=False)
    safetensors.torch.save_file(SlowToSave(weight=torch.ones(1)), "safe")
    checkpoint.save(
        {"slow": type("Slow", (), {"__reduce__": SlowToSave.__reduce__})()}, checkpoint_id="dcp"
    )
    thread = threading.Thread(target=torch.save, args=[Asleep(), "aside"])
    thread.start()
    thread.join()


class Asleep:
    def __reduce__(self):
        sleep("nowhere", 2)
        return dict, ()


def release_peer(name):
    """The peer only comes once this rank has been seen to stand in a marked call."""
    main = threading.main_thread().ident
    for _ in range(5):
        time.sleep(0.01)
        wait_for(lambda: sys._current_frames()[main].f_code.co_name == "spanned")
    Path(name).touch()


def spawned_rank(rank):
    signal.alarm(300)
    join(rank, 2)
    model, optimizer = make_model()
    calls = [
        lambda: dist.all_reduce(torch.ones(1), async_op=True).wait(),
        lambda: dist.all_reduce(torch.ones(1), async_op=True).get_future().wait(),
        lambda: dist.all_gather_object([None, None], rank),
        lambda: dist.recv(torch.ones(1), 1) if rank == 0 else dist.send(torch.ones(1), 0),
        dist.barrier,
    ]
    for index, (batch, call) in enumerate(zip(loader(9), calls)):
        train([batch], model, optimizer)
        if rank == 1:
            wait_for(Path(f"call-{index}").exists)
        else:
            threading.Thread(target=release_peer, args=[f"call-{index}"]).start()
        call()
    train([batch], model, optimizer)
    if rank == 1:
        wait_for(Path("done").exists)
        raise KeyError("the secret")
    Path("done").touch()


def spawned_ranks():
    context = torch.multiprocessing.start_processes(
        spawned_rank, nprocs=2, join=False, start_method="fork"
    )
    for process in context.processes:
        process.join()


def wait_for_absent_rank(way):
    if way == "group":
        join(1, 2)
    else:
        dist.TCPStore("127.0.0.1", 0, 2, is_master=True)


def absent_rank():
    from _rankfit_probe.recording import writer

    def has_stood_still(pid):
        text = "".join(path.read_text() for path in Path("records").glob(f"*-{pid}.jsonl"))
        with contextlib.suppress(ValueError, LookupError):  # The read has met a write.
            state = json.loads(text.splitlines()[-1])
            return state["where"] and state["time"] > state["still_since"] + 0.1

    writer._SLOW_START_SECONDS, writer._LONGEST_PERIOD = 0, 0.25
    for way in "group", "store":
        process = multiprocessing.Process(target=wait_for_absent_rank, args=[way])
        process.start()
        wait_for(functools.partial(has_stood_still, process.pid))
        process.kill()
        process.join()


def own_word():
    import rankfit

    for _ in range(2):
        train(rankfit.progress(loader(), samples=5))
        for _ in loader():
            sleep("validation")


def another_release():
    import _rankfit_probe.recording

    _rankfit_probe.recording.INTERFACE += 1
    own_word()


def standin_gpu():
    """A stand-in's stream is busy for 0.1 s a step, and then waits as long for FSDP's."""
    from _rankfit_probe import collectives, measure
    from standin_torch_cuda import StandinCuda, StandinGraph

    cuda = StandinCuda()
    StandinCuda.wait_event = collectives._marking_stream_waits(StandinCuda.wait_event, torch)
    measure._hook_graphs(StandinGraph)
    model, optimizer = make_model()
    in_fsdp = functools.partial(eval, "cuda.wait_event(0.1)", {"cuda": cuda, "__name__": FSDP})
    graph = StandinGraph(cuda)
    for epoch in range(2):
        for index, batch in enumerate(loader(4)):
            if (epoch, index) == (0, 2):
                graph.capture_begin()
                train([batch], model, optimizer)
                in_fsdp()
                graph.capture_end()
            if epoch == 0:
                train([batch], model, optimizer)
            else:
                graph.replay()
            cuda.launch(0.05)
            cuda.wait_event(0.05)  # for a copy of the program's own
            in_fsdp()
            SLEPT.update(compute=0.1, collectives=0.1)
    time.sleep(max(cuda.busy_until - time.monotonic(), 0))


def standin_gpus():
    """The loss is not on the first GPU that holds memory, and another thread captures a graph."""
    from _rankfit_probe import measure
    from _rankfit_probe.recording import recorder, timeline
    from standin_torch_cuda import StandinCuda, StandinGraph

    cuda = StandinCuda()
    measure._hook_graphs(StandinGraph)
    model, optimizer = make_model()
    graph = StandinGraph(cuda)
    recorder.gpu_of = lambda _: 1
    for index, batch in enumerate(loader(6)):
        cuda.device = 1
        train([batch], model, optimizer)
        if index == 2:
            thread = threading.Thread(target=graph.capture_begin)
            thread.start()
            thread.join()
        elif index == 4:
            graph.capture_end()
    for _ in range(9 * timeline._MANY_AHEAD):  # as a model that generates text does
        recorder.recorder.begin_collective()
        recorder.recorder.end_collective()
    print(len(cuda.made) < 2 * timeline._MANY_AHEAD)


FSDP = "torch.distributed.fsdp._runtime_utils"


def run(folder):
    os.chdir(folder)
    if "RANKFIT_RECORDS" in os.environ:
        os.environ["RANKFIT_RECORDS"] = str(folder / "records")
    with open("output", "w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    signal.alarm(300)
    start = time.monotonic()
    globals()[folder.name]()
    Path("slept").write_text(json.dumps({**SLEPT, "all": time.monotonic() - start}))


def main(top, *names):
    sys.path.append(str(Path(__file__).resolve().parents[3] / "build/python"))
    gc.freeze()  # or a collection in each fork would copy all of these pages
    folders = {}
    for name in names:
        folder = Path(top, name)
        (folder / "records").mkdir(parents=True)
        if (pid := os.fork()) == 0:
            return run(folder)  # It ends as a script does, with its exit handlers.
        folders[pid] = folder
    for pid, folder in folders.items():
        (folder / "status").write_text(str(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))


if __name__ == "__main__":
    main(*sys.argv[1:])
