"""A bad argument gives the cause and the fix, sends nothing, and leaves the group usable."""

import pickle
import warnings

import numpy
import pytest
import rankfit
import torch
from expect import error


def read_only(array):
    array.flags.writeable = False
    return array


def sparse_rows():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch calls this layout a beta
        return torch.eye(2).to_sparse_csr()


BAD_TENSORS = {
    "transposed": (lambda: torch.ones(2, 3).T, r"not contiguous; pass tensor.contiguous\(\)"),
    "expanded": (lambda: torch.ones(1).expand(5), "not contiguous"),
    "strided": (lambda: numpy.ones(6)[::2], r"not contiguous; pass array.copy\(\)"),
    "fortran": (lambda: numpy.ones((2, 3), order="F"), "not contiguous"),
    "read-only": (lambda: read_only(numpy.ones(3)), r"read-only; pass array.copy\(\)"),
    "meta": (lambda: torch.ones(3, device="meta"), "on meta, but the mpi backend needs it on the"),
    "sparse": (lambda: torch.eye(2).to_sparse(), "sparse; make it dense"),
    "sparse rows": (sparse_rows, "sparse; make it dense"),
    "negated": (lambda: torch.ones(1, dtype=torch.cfloat).conj().imag, "lazy view; pass"),
    "conjugated": (lambda: torch.ones(2, dtype=torch.cfloat).conj(), "lazy view; pass"),
    "leaf": (lambda: torch.ones(3, requires_grad=True), r"requires grad.*tensor.detach\(\)"),
    "loss": (lambda: torch.ones(3, requires_grad=True).sum(), "requires grad"),
    "list": (lambda: [1.0], "list is not a tensor; pass a PyTorch tensor or a NumPy array"),
    "none": (lambda: None, "NoneType is not a tensor"),
    "scalar": (lambda: numpy.float32(1), "float32 is not a tensor"),
    "objects": (lambda: numpy.array([{}]), "the type object cannot be sent; use one of float64"),
    "text": (lambda: numpy.array(["a"]), "cannot be sent"),
    "big-endian": (lambda: numpy.ones(3, ">f4"), "the type >f4 cannot be sent"),
    "masked": (lambda: numpy.ma.masked_less([1.0, 2.0], 2), r"mask cannot be sent; pass.*filled"),
    "bool": (lambda: numpy.ones(3, bool), "bool cannot be reduced; use float64"),
    "unaligned": (lambda: numpy.zeros(9, "uint8")[1:].view("float32"), "not aligned"),
}


def assert_usable(world):
    total = numpy.array(1)
    world.all_reduce(total)
    assert total == world.size


@pytest.mark.parametrize("case", BAD_TENSORS)
def test_a_bad_tensor(world, case):
    make, pattern = BAD_TENSORS[case]
    if world.rank == 1:
        for async_op in (False, True):
            with error(pattern):
                world.all_reduce(make(), async_op=async_op)
    assert_usable(world)


def test_other_bad_arguments(world):
    one, four, eight = torch.zeros(1), torch.zeros(4), torch.zeros(8)
    peer = world.rank ^ 1
    for pattern, call in {
        "op is 'mean'; give 'sum', 'average', 'min' or": lambda: world.all_reduce(one, "mean"),
        r"op is \[\]": lambda: world.all_reduce(one, []),
        "has 8 elements; give it 4, which is 4 ranks x": lambda: world.all_gather(eight, one),
        "has 1 elements; give it 16": lambda: world.reduce_scatter(four, one),
        "of int32 and float32; give both the same": lambda: world.all_gather(four, one.int()),
        "of float32 and int32": lambda: world.send_receive(one, peer, four.int(), peer),
        "overlap without being in place": lambda: world.all_gather(four, four[peer : peer + 1]),
        "the root is 4; give a rank of this group": lambda: world.broadcast(one, 4),
        "the root is -1": lambda: world.broadcast_bytes(None, -1),
        "the root is 4294967296, which is out of range": lambda: world.broadcast(one, 2**32),
        "the root is '0'; give a whole number": lambda: world.broadcast(one, "0"),
        "the receiver is 9": lambda: world.send(one, 9),
        "the sender is None": lambda: world.receive(one, None),
        "can send to itself only in a send-receive": lambda: world.send(one, world.rank),
        "the root passed str; pass bytes": lambda: world.broadcast_bytes("text", world.rank),
    }.items():
        with error(pattern):
            call()
    assert_usable(world)


def test_what_is_only_read_may_be_read_only_or_require_grad(world):
    for shard in (read_only(numpy.ones(1, "float32")), torch.ones(1, requires_grad=True)):
        gathered, copy = torch.zeros(world.size), torch.zeros(1)
        world.all_gather(gathered, shard)
        world.broadcast(shard if world.rank == 0 else copy)
        assert gathered.tolist() == [1] * world.size
        assert copy.item() == (world.rank != 0)


def test_the_fixes_for_a_parameter_work(world):
    parameter = torch.nn.Parameter(torch.ones(2))
    world.all_reduce(parameter.detach())
    with torch.no_grad():
        world.all_reduce(parameter)
    assert parameter.tolist() == [16, 16]


def test_an_error_survives_pickling():
    copy = pickle.loads(pickle.dumps(rankfit.Error("why", "timeout")))
    assert (type(copy), str(copy), copy.code) == (rankfit.Error, "why", "timeout")
