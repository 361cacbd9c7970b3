"""Float8 on device memory. The stand-in for CUDA runs the kernels' source on the CPU: no GPU."""

import copy
import os
import shutil
import sys
from types import SimpleNamespace
from unittest import mock

import numpy
import pytest
import torch
from expect import error
from rankfit import float8
from ranks import BUILD, run_command
from standin_gpu import (
    KERNELS,
    StandinArray,
    StandinRanks,
    new_stream,
    synchronize,
    to_device,
)
from test_float8 import pytorch_codes, with_amax

pytestmark = pytest.mark.skipif(not KERNELS.exists(), reason="built without nvcc")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    ranks = StandinRanks(2, tmp_path_factory.mktemp("float8"))
    yield ranks
    assert not any(ranks.close()), "the ranks did not exit cleanly"


class CupyLike(StandinArray):
    def __init__(self, values):
        super().__init__(values)
        self.shape, self.dtype = self.values.shape, self.values.dtype
        self.device = SimpleNamespace(id=int(os.environ["LOCAL_RANK"]))


def empty(shape, dtype):
    """What rankfit calls in the package of an array."""
    return CupyLike(numpy.zeros(shape, dtype))


def outputs_on_the_device():
    host_empty = torch.empty

    def empty_tensor(shape, dtype, device=None):
        tensor = host_empty(shape, dtype=dtype)
        return tensor if device is None else to_device(tensor)

    return mock.patch("torch.empty", empty_tensor)


def test_pytorch_tensors_stay_on_their_device(world):
    scaling = float8.DelayedScaling(float8.DelayedScalingConfig(2))
    with outputs_on_the_device():
        for amax, expected in zip([2, 8, 1, 1, 1], [224, 224, 56, 56, 448]):
            whole = torch.cat([with_amax(amax / 2), with_amax(amax)])
            codes, scale = scaling.all_gather(world, to_device(whole.chunk(2)[world.rank]))
            scaling.sync(world)
            back = scaling.decode(codes, scale)
            assert codes.is_cuda and scale.cpu() == expected
            assert codes.cpu().equal(pytorch_codes(whole, expected, "e4m3"))
            assert back.cpu().equal(codes.cpu().view(torch.float8_e4m3fn).float() / expected)


def test_arrays_on_a_stream_of_their_own(world):
    stream, scaling, idle = new_stream(), float8.DelayedScaling(), float8.DelayedScaling()
    array = CupyLike(numpy.array([1, -2], "float16"))
    codes, scale = scaling.cast(array, stream=stream)
    assert codes.tolist() == [0, 0], "the default stream must not have run it"
    float8.sync([idle, scaling], stream=stream)
    assert scaling.stats(stream=stream).history == (2,)
    synchronize(stream)
    assert (codes.tolist(), scale.tolist()) == ([0x76, 0xFE], 224)
    with error("with `stream`, give it as a tensor"):
        scaling.decode(codes, 224, stream=stream)


def test_a_state_moves_between_host_and_device(world):
    on_host, array = float8.DelayedScaling(), CupyLike(numpy.array([8], "float32"))
    on_host.cast(with_amax(2))
    on_host.sync()
    for call in (lambda: on_host.cast(array), lambda: on_host.sync(world)):
        with error(f"tensors are on the CPU, and it is now used on cuda:{world.device}"):
            call()
    moved = copy.copy(on_host)
    assert moved.cast(array)[1].tolist() == 224
    moved.sync(world)
    on_host.load_state_dict(moved.state_dict())
    assert on_host.stats().history == (2, 8)


def test_tensors_on_the_wrong_device_are_refused(world):
    scaling, array = float8.DynamicScaling(), CupyLike(numpy.array([8], "float32"))
    with error("the shard is on the CPU, but the nccl backend needs it on cuda"):
        scaling.all_gather(world, with_amax(1))
    with error("out is on the CPU; put it on cuda"):
        scaling.cast(array, out=numpy.empty(1, "uint8"))
    with error("the scale is on cuda:.; put it on the CPU"):
        float8.encode(with_amax(1), array, "e4m3")
    with error("does not say which GPU"):
        scaling.cast(StandinArray(numpy.ones(1, "float32")))


def test_without_kernels_or_a_gpu_the_error_says_so(tmp_path):
    shutil.copytree(BUILD / "python/rankfit", tmp_path / "rankfit")
    program = "from rankfit._float8_library import Handle; Handle(None, 13, 0)"
    settings = {"status": 1, "PYTHONPATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    missing = run_command(sys.executable, "-c", program, **settings)
    assert "the CUDA kernels are not installed" in missing and "with nvcc" in missing
    shutil.copy(KERNELS, tmp_path / "rankfit")
    assert "GPU 0 cannot be used (CUDA" in run_command(sys.executable, "-c", program, **settings)
