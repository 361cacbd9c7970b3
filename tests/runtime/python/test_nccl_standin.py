"""The package on the NCCL backend, which runs on the stand-in for CUDA and NCCL: no GPU is used."""

import os
from types import SimpleNamespace
from unittest import mock

import numpy
import pytest
import torch
from expect import error
from samples import REDUCIBLE, assert_same, assert_same_batch, numbers, sample
from standin_gpu import (
    STANDIN,
    StandinArray,
    StandinRanks,
    StandinTensor,
    as_standin_tensor,
    copy,
    new_stream,
    to_device,
)

pytestmark = pytest.mark.skipif(
    not STANDIN.is_dir(), reason="built without CUDA and NCCL, which `tests/run --strict` requires"
)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    ranks = StandinRanks(2, tmp_path_factory.mktemp("standin"))
    yield ranks
    assert not any(ranks.close()), "the ranks did not exit cleanly"


def share(world, batch, **options):
    with mock.patch("torch.as_tensor", as_standin_tensor):
        return world.broadcast_batch(batch if world.rank == 1 else None, root=1, **options)


def on_host(batch):
    assert all(isinstance(value, (StandinTensor, numpy.ndarray)) for value in batch.values())
    return {key: v.cpu() if isinstance(v, torch.Tensor) else v for key, v in batch.items()}


def test_nccl_is_the_default_and_takes_the_local_ranks_gpu(world):
    assert (world.backend, world.device) == ("nccl", int(os.environ["LOCAL_RANK"]))


@pytest.mark.parametrize("dtype", REDUCIBLE)
def test_every_call_on_pytorch_tensors(world, dtype):
    kind, peer = f"torch.{dtype}", 1 - world.rank
    parts = [sample(kind, rank, 2, 5) for rank in range(2)]
    whole, shard = to_device(parts[world.rank]), to_device(sample(kind, 9, 5))

    world.reduce_scatter(shard, whole, "max")
    world.all_reduce(whole)
    assert_same(whole.cpu(), parts[0] + parts[1])
    world.all_gather(whole, shard, async_op=True).wait()
    assert_same(whole.cpu(), torch.maximum(*parts))
    world.send_receive(shard, peer, whole[world.rank], peer)
    assert_same(whole[world.rank].cpu(), torch.maximum(*parts)[peer])
    world.broadcast(shard, root=1)
    assert_same(shard.cpu(), torch.maximum(*parts)[1])
    world.barrier()


def test_subgroups_bytes_and_arrays_with_the_cuda_interface(world):
    backwards, alone = world.subgroup([1, 0]), world.mesh().tensor
    array = StandinArray([[world.rank + 1.0] * 3] * 2, strides=(24, 8))
    backwards.broadcast(array)
    backwards.all_reduce(array)
    alone.all_reduce(array)
    assert array.tolist() == [[4] * 3] * 2
    assert backwards.broadcast_bytes(b"%d" % world.rank * 999) == b"1" * 999


@pytest.mark.parametrize("named_by", ["address", "pytorch", "cupy", "interface", "current"])
def test_a_call_follows_the_work_on_the_callers_stream(world, named_by):
    stream = new_stream()
    interface = {"stream": stream} if named_by == "interface" else {}
    array, fresh = StandinArray([0], **interface), StandinArray([5])
    pytorchs = SimpleNamespace(cuda_stream=stream)
    given = {"address": stream, "pytorch": pytorchs, "cupy": SimpleNamespace(ptr=stream)}
    tensor = array
    if named_by == "current":
        tensor = to_device(torch.tensor([0]))
        array.address = tensor.data_ptr()

    # On any other stream, the sum would not wait for this.
    copy(array.address, fresh.address, 8, stream)
    with (
        mock.patch("torch.cuda.is_initialized", return_value=named_by == "current"),
        mock.patch("torch.cuda.current_stream", return_value=pytorchs),
    ):
        world.all_reduce(tensor, stream=given.get(named_by), async_op=True).wait()
    assert array.tolist() == [10]


def test_misplaced_tensors_and_bad_streams_are_refused(world):
    class Elsewhere(StandinTensor):
        device = "cuda:7"

        def get_device(self):
            return 7

    good = to_device(torch.ones(2))
    for pattern, tensor, stream in [
        (f"in host memory; the nccl backend needs it on GPU {world.device}", torch.ones(2), None),
        ("in host memory", numpy.ones(2), None),
        ("on cuda:7; move it to this rank's GPU", good.as_subclass(Elsewhere), None),
        ("not contiguous", StandinArray([1, 2], strides=(16,)), None),
        ("read-only", StandinArray([1], data=(good.data_ptr(), True)), None),
        ("the stream is 'default'; give a torch.cuda.Stream", good, "default"),
        ("cudaStreamPerThread cannot carry a collective", good, 2),
    ]:
        with error(pattern):
            world.all_reduce(tensor, stream=stream)
    world.all_reduce(good)
    assert good.cpu().tolist() == [2, 2]


def test_a_loaders_batches_arrive_on_every_ranks_gpu_and_stay_intact(world):
    batches = [
        {
            "contexts": numbers(step, 8, 16 + step // 3),
            "targets": numbers(step + 100, 8, 16),
            "labels": numbers(step, 8).numpy(),
            "ctx_eod_mask": numbers(step, 8, 16) < 9,
            "step": torch.tensor(step),
        }
        for step in range(6)
    ]
    kept = [share(world, batch) for batch in batches]
    assert share(world, None) is None
    for received, batch in zip(kept, batches):
        assert_same_batch(on_host(received), batch)


def test_batches_that_are_let_go_reuse_their_gpu_memory(world):
    addresses = {share(world, {"x": numbers(step, 9)})["x"].data_ptr() for step in range(5)}
    assert len(addresses) == 1


def test_a_batch_on_the_gpu_is_sent_as_it_is_or_narrowed(world):
    wide = torch.linspace(-2, 2, 77)
    batch = {"x": to_device(wide)}
    received = share(world, batch)
    assert (received["x"] is batch["x"]) == (world.rank == 1)
    assert_same(received["x"].cpu(), wide)
    assert_same(share(world, batch, float32_as="bfloat16")["x"].cpu(), wide.bfloat16())
