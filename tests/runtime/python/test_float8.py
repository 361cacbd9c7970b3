"""Float8 on one rank: the numbers against PyTorch's, the scales, and bad input."""

import dataclasses
import math
import sys

import numpy
import pytest
import rankfit
import torch
from expect import error
from rankfit import float8
from rankfit.float8 import DelayedScaling, DelayedScalingConfig, DynamicScaling
from ranks import run_command

FORMATS = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}
DTYPES = [torch.float32, torch.float16, torch.bfloat16]


def with_amax(amax, dtype=torch.float32):
    return torch.tensor([0, amax / 3, -amax], dtype=dtype)


def scales_of(scaling, steps):
    scales = []
    for amax in steps:
        scales.append(scaling.cast(with_amax(amax))[1].item())
        scaling.sync()
    return scales


def pytorch_scale(amax, format, dtype):
    scale = torch.finfo(FORMATS[format]).max / max(amax, 1e-12)
    return torch.tensor(min(scale, 65504.0) if dtype == torch.float16 else scale)


def pytorch_codes(tensor, scale, format):
    largest = torch.finfo(FORMATS[format]).max
    return (tensor.float() * scale).clamp(-largest, largest).to(FORMATS[format]).view(torch.uint8)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_training_run_equals_pytorch_bit_for_bit(format, dtype):
    generator = torch.Generator().manual_seed(5)
    delayed, dynamic = DelayedScaling(DelayedScalingConfig(3), format), DynamicScaling(format)
    history = []
    for power in (0, 5, -9, -12, -20, -14, 8, 1):
        spread = torch.randn(37, 101, generator=generator).mul(2).clamp(max=3).exp()
        tensor = (torch.randn(37, 101, generator=generator) * spread * 2.0**power).to(dtype)
        amax = tensor.abs().max().item()
        assert float8.amax(tensor).item() == amax
        for scaling, basis in ((delayed, max(history[-3:], default=amax)), (dynamic, amax)):
            codes, scale = scaling.cast(tensor)
            assert (codes.dtype, scale.dtype, scale.shape) == (torch.uint8, torch.float32, ())
            assert scale == pytorch_scale(basis, format, dtype)
            assert codes.equal(pytorch_codes(tensor, scale, format))
            back = (codes.view(FORMATS[format]).float() / scale).to(dtype)
            assert scaling.decode(codes, scale, dtype).equal(back)
        delayed.sync()
        history.append(amax)
    assert delayed.stats().history == tuple(history[-3:])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_every_16_bit_value_and_every_code(format, dtype):
    values = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    expected = pytorch_codes(values, 1.0, format).masked_fill(values.isnan(), 0x7F)
    assert float8.encode(values, 1, format).equal(expected)
    codes = torch.arange(256, dtype=torch.uint8).view(FORMATS[format])
    back = float8.decode(codes, 3.0, FORMATS[format], dtype)
    torch.testing.assert_close(back, (codes.float() / 3).to(dtype), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("format", "dtype", "margin", "amax", "scale"),
    [
        ("e4m3", torch.float32, 0, 1, 448),
        ("e5m2", torch.float32, 0, 1, 57344),
        ("e4m3", torch.float32, 0, 0, 448e12),
        ("e5m2", torch.float16, 0, 0.5, 65504),
        ("e5m2", torch.bfloat16, 0, 0.5, 114688),
        ("e4m3", torch.float32, 3, 2, 28),
    ],
)
def test_the_scale(format, dtype, margin, amax, scale):
    scaling = DelayedScaling(DelayedScalingConfig(margin=margin), format)
    assert scaling.cast(with_amax(amax, dtype))[1].item() == numpy.float32(scale)


def test_the_defaults():
    assert dataclasses.astuple(DelayedScaling().config) == (16, "max", 0)
    assert scales_of(DelayedScaling(), [8] + [1] * 17) == [56] * 17 + [448]
    assert repr(DynamicScaling("e5m2")) == "DynamicScaling('e5m2')"


@pytest.mark.parametrize(
    ("scale_fn", "scales"),
    [("max", [224, 224, 56, 56, 448]), ("most_recent", [224, 224, 56, 448, 448])],
)
def test_a_history_of_two(scale_fn, scales):
    config = rankfit.float8.DelayedScalingConfig(history_len=2, scale_fn=scale_fn)
    assert scales_of(rankfit.float8.DelayedScaling(config, "e4m3"), [2, 8, 1, 1, 1]) == scales


def test_a_nonfinite_amax_is_counted_and_changes_nothing():
    delayed, dynamic = DelayedScaling(), DynamicScaling()
    steps = [math.inf, 2, math.nan, math.inf]
    for scaling in (delayed, dynamic):
        assert scales_of(scaling, steps) == [1, 224, 224, 224]
        assert scaling.stats() == float8.ScalingStats(scale=224, history=(2,), nonfinite=3)
    assert float8.amax(with_amax(math.nan)).isnan()


def test_a_scale_stays_as_it_was_returned():
    scaling = DynamicScaling()
    scales = [scaling.cast(with_amax(amax))[1] for amax in (2, 8)]
    assert scales == [224, 56]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_numpy_arrays_give_numpy_arrays(dtype):
    array = numpy.array([[2, -1, 0.5], [0, 1, -2]], dtype)
    codes, scale = DynamicScaling().cast(array)
    assert (codes.dtype, codes.shape, scale.dtype, float(scale)) == (
        "uint8",
        (2, 3),
        "float32",
        224,
    )
    assert codes.tolist() == [[0x7E, 0xF6, 0x6E], [0, 0x76, 0xFE]]
    for given in (scale, scale[()], 224, torch.tensor([224.0])):
        back = float8.decode(codes, given, "e4m3", array.dtype)
        assert back.dtype == dtype and (back == array).all()
    with error("numpy has no bfloat16"):
        float8.decode(codes, scale, "e4m3", "bfloat16")


def test_tensors_as_models_have_them():
    weight = torch.nn.Parameter(torch.arange(12.0).view(3, 4))
    for tensor in (
        weight,
        weight.t(),
        weight[:, 1],
        weight[2, 3],
        weight[:0],
        weight[0].expand(2, 4),
    ):
        codes, scale = DynamicScaling().cast(tensor)
        assert codes.equal(pytorch_codes(tensor.detach(), scale, "e4m3"))
    array = weight.detach().numpy()
    codes = float8.encode(array.T[::-1], 1, "e4m3")
    assert (float8.decode(codes, 1, "e4m3") == array.T[::-1]).all()


def test_outputs_can_be_given():
    tensor, scaling = with_amax(3), DynamicScaling("e5m2")
    codes, back = torch.empty(3, dtype=torch.float8_e5m2), torch.empty(3, dtype=torch.bfloat16)
    given, scale = scaling.cast(tensor, out=codes)
    assert given is codes and codes.view(torch.uint8).equal(pytorch_codes(tensor, scale, "e5m2"))
    assert scaling.decode(codes, scale, out=back) is back
    assert back.equal((codes.float() / scale).bfloat16())


ONES = torch.ones(4)
CODES = torch.zeros(4, dtype=torch.uint8)
BAD_CALLS = {
    "history_len is 0; give 1 to 65536": lambda _: DelayedScalingConfig(history_len=0),
    "history_len is 2.5; give a whole number": lambda _: DelayedScalingConfig(2.5),
    "history_len is 4294967312, which is out": lambda _: DelayedScalingConfig(2**32 + 16),
    "scale_fn is 'mean'; give 'max' or": lambda _: DelayedScalingConfig(scale_fn="mean"),
    "margin is -1; give 0 to 32": lambda _: DelayedScalingConfig(margin=-1),
    "give a DelayedScalingConfig, then the format": lambda _: DelayedScaling("e4m3"),
    "the format is 'e3m4'; give 'e4m3' or 'e5m2'": lambda _: DynamicScaling("e3m4"),
    "the format is torch.float8_e4m3fnuz": lambda _: DynamicScaling(torch.float8_e4m3fnuz),
    "type is float64; use float32, float16 or": lambda s: s.cast(numpy.ones(4)),
    "type is >f4": lambda s: s.cast(numpy.ones(4, ">f4")),
    "type is int64": lambda s: s.observe(ONES.long()),
    "list is not a tensor": lambda s: s.cast([1.0]),
    "a tensor is on meta": lambda s: s.cast(ONES.to("meta")),
    "as when it is sparse": lambda s: s.cast(ONES.to_sparse()),
    "out has 3 elements; give it 4": lambda s: s.cast(ONES, out=CODES[:3]),
    "out is of float8_e5m2; make it uint8 or": lambda s: s.cast(
        ONES, out=CODES.view(FORMATS["e5m2"])
    ),
    "not contiguous": lambda s: s.cast(ONES[:2], out=CODES[::2]),
    "overlap": lambda s: s.cast(ONES, out=ONES.view(torch.uint8)[:4]),
    "read-only": lambda s: s.cast(ONES, out=numpy.frombuffer(bytes(4), "uint8")),
    "the codes are of float32": lambda s: s.decode(ONES, 1),
    "the codes are of float8_e5m2": lambda s: s.decode(CODES.view(FORMATS["e5m2"]), 1),
    "dtype is int32": lambda s: s.decode(CODES, 1, torch.int32),
    "out is of float32; make it float16": lambda s: s.decode(CODES, 1, "float16", out=ONES),
    "the scale is 0; give a positive": lambda s: s.decode(CODES, 0),
    "the scale is 1e.39; give a positive": lambda s: s.decode(CODES, 1e39),
    "the scale is nan": lambda _: float8.encode(ONES, math.nan, "e4m3"),
    "the scale has 4 elements; give it 1": lambda s: s.decode(CODES, ONES),
    "the scale is of float64": lambda s: s.decode(CODES, ONES[0].double()),
    "the scalings are a DelayedScaling; give a list": lambda s: float8.sync(s),
    "the scalings are a set": lambda s: float8.sync({s}),
    "None is among the scalings": lambda s: float8.sync([s, None]),
    "earlier in the list too": lambda s: float8.sync([s, s]),
    "the group is 'world'": lambda s: s.sync("world"),
    "the group is None": lambda s: s.all_gather(None, ONES),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_input_is_refused_and_changes_nothing(message):
    scaling = DelayedScaling()
    scaling.cast(with_amax(0.5))
    before = scaling.state_dict()
    with error(message):
        BAD_CALLS[message](scaling)
    assert scaling.state_dict() == before


def test_the_cpu_path_is_the_widest_unless_one_is_named():
    with open("/proc/cpuinfo") as file:
        flags = set(file.read().split())
    widest = "avx512" if "avx512bw" in flags else "avx2" if "avx2" in flags else "portable"
    command = [sys.executable, "-c", "import rankfit; print(rankfit.float8.cpu_path())"]
    assert run_command(*command, RANKFIT_FLOAT8_CPU="").strip() == widest
    assert run_command(*command, RANKFIT_FLOAT8_CPU="portable").strip() == "portable"
    refusal = run_command(*command, status=1, RANKFIT_FLOAT8_CPU="neon")
    assert f"is 'neon', which this CPU cannot run; unset it to get {widest}" in refusal


def test_many_tensors_at_once_equal_one_at_a_time():
    tensors = [with_amax(3), with_amax(40).bfloat16(), torch.empty(0), torch.randn(5, 7).T]
    listed, single = ([float8.DelayedScaling() for _ in tensors] for _ in range(2))
    float8.observe_many(listed, (2 * tensor for tensor in tensors))
    for scaling, tensor in zip(single, tensors):
        scaling.observe(2 * tensor)
    float8.sync(listed + single)
    out = [torch.empty(tensor.shape, dtype=torch.uint8) for tensor in tensors]
    codes, scales = float8.cast_many(listed, tensors, out=out)
    again = float8.encode_many(tensors, map(float, scales), "e4m3")
    values = float8.decode_many(codes, scales, "e4m3", torch.float16)
    assert scales[0] == torch.tensor(448 / 6)
    for index, (scaling, tensor) in enumerate(zip(single, tensors)):
        expected, scale = scaling.cast(tensor)
        assert codes[index] is out[index] and scales[index] == scale
        assert codes[index].equal(expected) and again[index].equal(expected)
        assert values[index].equal(scaling.decode(expected, scale, torch.float16))
    assert float8.cast_many([], []) == ([], [])
    with error("`scalings` has 4, `tensors` has 1; give lists of the same length"):
        float8.cast_many(listed, tensors[:1])
    with error("`out` has the same tensor twice"):
        float8.cast_many(listed[:2], tensors[:2], out=[out[0], out[0]])
    with error("the tensors are a Tensor; give a list"):
        float8.observe_many(listed, torch.ones(4, 2))
