"""Python's side of the stand-in for CUDA and NCCL: its ranks, and tensors in its memory."""

import ctypes
import functools
import os
import shutil
import subprocess
import uuid

import numpy
import torch
from ranks import BUILD, Ranks, clean_environment

STANDIN = BUILD / "tests/runtime/standin"
KERNELS = BUILD / "subprojects/runtime/librankfit-float8.so"
_POINTER = ctypes.c_void_p
_COPY_ANY_DIRECTION = 4
_NON_BLOCKING = 1


def copy_renamed(library, folder):
    """PyTorch needs the real CUDA and NCCL, so beside it the stand-in must go by other names."""

    def renamed(text):
        return text.replace(b"libcudart.so", b"libcudarT.so").replace(b"libnccl.so", b"libnccL.so")

    (folder / os.fsdecode(renamed(os.fsencode(library.name)))).write_bytes(
        renamed(library.read_bytes())
    )


class StandinRanks(Ranks):
    def __init__(self, size, folder):
        super().__init__(size)
        self.folder = folder
        package = folder / "rankfit"
        shutil.copytree(BUILD / "python/rankfit", package)
        libraries = [path for path in STANDIN.glob("*.so.*") if path.is_file()]
        libraries += [KERNELS] if KERNELS.exists() else []
        for library in (BUILD / "subprojects/runtime/librankfit-nccl.so", *libraries):
            copy_renamed(library, package)

    def launch(self, command):
        environment = clean_environment(
            PYTHONPATH=str(self.folder),
            LD_LIBRARY_PATH=str(self.folder / "rankfit"),
            CUDA_VISIBLE_DEVICES=",".join(map(str, range(self.size))),
            WORLD_SIZE=str(self.size),
            LOCAL_WORLD_SIZE=str(self.size),
            # On one node the port only names a local socket, together with the run id.
            MASTER_ADDR="127.0.0.1",
            MASTER_PORT="29500",
            TORCHELASTIC_RUN_ID=uuid.uuid4().hex,
        )
        return [
            subprocess.Popen(command, env={**environment, "RANK": rank, "LOCAL_RANK": rank})
            for rank in map(str, range(self.size))
        ]


@functools.cache
def cuda():
    folder = os.environ["LD_LIBRARY_PATH"]
    (name,) = (name for name in os.listdir(folder) if name.startswith("libcudarT"))
    return ctypes.CDLL(name)


def new_stream():
    stream = _POINTER()
    assert cuda().cudaStreamCreateWithFlags(ctypes.byref(stream), _NON_BLOCKING) == 0
    return stream.value


def copy(to, source, size, stream=0):
    """It is on the stream, and runs when something waits for that."""
    places = _POINTER(to), _POINTER(source), ctypes.c_size_t(size)
    assert cuda().cudaMemcpyAsync(*places, _COPY_ANY_DIRECTION, _POINTER(stream)) == 0


def synchronize(stream=0):
    assert cuda().cudaStreamSynchronize(_POINTER(stream)) == 0


class StandinArray:
    """An array with the CUDA array interface, as CuPy's are."""

    def __init__(self, values, **interface):
        self.values = numpy.array(values)
        address = _POINTER()
        assert cuda().cudaMalloc(ctypes.byref(address), ctypes.c_size_t(self.values.nbytes)) == 0
        self.address = address.value
        copy(self.address, self.values.ctypes.data, self.values.nbytes)
        synchronize()
        self.__cuda_array_interface__ = {
            **self.values.__array_interface__,
            "data": (self.address, False),
            **interface,
        }

    def tolist(self):
        copy(self.values.ctypes.data, self.address, self.values.nbytes)
        synchronize()
        return self.values.tolist()


class StandinTensor(torch.Tensor):
    """A real tensor over memory that the host cannot touch, which claims to be on the GPU."""

    is_cpu = False
    is_cuda = True

    def get_device(self):
        return int(os.environ["LOCAL_RANK"])

    def cpu(self):
        host = torch.empty(self.shape, dtype=self.dtype)
        copy(host.data_ptr(), self.data_ptr(), host.nbytes)
        synchronize()
        return host


def as_standin_tensor(array, device):
    """Stands in for torch.as_tensor on bytes with the CUDA array interface."""
    assert device == f"cuda:{os.environ['LOCAL_RANK']}"
    interface = array.__cuda_array_interface__
    assert interface["typestr"] == "|u1"
    memory = (ctypes.c_char * interface["shape"][0]).from_address(interface["data"][0])
    memory.owner = array
    return torch.frombuffer(memory, dtype=torch.uint8).as_subclass(StandinTensor)


def to_device(tensor):
    array = StandinArray(tensor.reshape(-1).view(torch.uint8).numpy())
    raw = as_standin_tensor(array, f"cuda:{os.environ['LOCAL_RANK']}")
    return raw.view(tensor.dtype).view(tensor.shape)
