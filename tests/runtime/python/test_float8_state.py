"""A scaling's saved state."""

import copy
import io
import math
import pickle
import struct
import zlib

import pytest
import torch
from expect import error
from rankfit.float8 import DelayedScaling, DelayedScalingConfig, DynamicScaling, ScalingStats
from test_float8 import scales_of, with_amax

# Of version 1. Never change them: every release must load them. A new version adds its own.
DELAYED_SAMPLE = bytes.fromhex(
    "5246464c4f41543801000000040000000100000000000000"
    "000080410300000000000040000000410000003f6e274456"
)
DYNAMIC_SAMPLE = bytes.fromhex(
    "5246464c4f41543801000000050001000200000000000000ffffffff0100000000008040647c1533"
)


def as_documented(version=1, exponent_bits=4, dynamic=0, pending=-1, history=(2.0,), count=None):
    count = len(history) if count is None else count
    fields = struct.pack("<IHHQiI", version, exponent_bits, dynamic, 0, pending, count)
    return with_checksum(b"RFFLOAT8" + fields + struct.pack(f"<{len(history)}f", *history))


def with_checksum(data):
    return data + struct.pack("<I", zlib.crc32(data))


def test_the_stored_samples_load():
    delayed, dynamic = DelayedScaling(), DynamicScaling("e5m2")
    delayed.load_state_dict({"float8": DELAYED_SAMPLE})
    dynamic.load_state_dict({"float8": DYNAMIC_SAMPLE})
    assert delayed.stats() == ScalingStats(scale=56, history=(2, 8, 0.5), nonfinite=1)
    assert scales_of(delayed, [1, 1]) == [56, 28]
    assert dynamic.stats() == ScalingStats(scale=14336, history=(4,), nonfinite=2)


def test_the_bytes_are_as_documented():
    scaling = DelayedScaling(DelayedScalingConfig(2), "e5m2")
    assert scaling.state_dict() == {"float8": as_documented(exponent_bits=5, history=())}
    scales_of(scaling, [1, 2, 3])
    assert scaling.state_dict() == {"float8": as_documented(exponent_bits=5, history=(2, 3))}


def through_torch_save(scaling):
    file = io.BytesIO()
    torch.save({"scaling": scaling.state_dict()}, file)
    file.seek(0)
    restored = DelayedScaling(scaling.config, scaling.format)
    restored.load_state_dict(torch.load(file, weights_only=True)["scaling"])
    return restored


def through_pickle(scaling):
    return pickle.loads(pickle.dumps(scaling))


@pytest.mark.parametrize("restore", [through_torch_save, through_pickle, copy.copy, copy.deepcopy])
def test_a_restored_scaling_goes_on_as_the_original_does(restore):
    original = DelayedScaling(DelayedScalingConfig(3, margin=1), "e5m2")
    scales_of(original, [64, 2, math.nan, 16, 4])
    original.cast(with_amax(8))
    restored = restore(original)
    expected = [28672 / amax for amax in (16, 16, 8, 8, 1)]
    assert scales_of(restored, [1] * 5) == scales_of(original, [1] * 5) == expected
    assert restored.stats() == original.stats() and repr(restored) == repr(original)


BAD_STATES = [
    ("version 2, and rankfit .* reads up to version 1; upgrade", as_documented(version=2)),
    ("version 7", with_checksum(b"RFFLOAT8\7\0\0\0")),
    ("0 bytes do not begin with RFFLOAT8", b""),
    ("do not begin with RFFLOAT8", pickle.dumps(DELAYED_SAMPLE)),
    ("damaged or cut short: its 47 bytes", DELAYED_SAMPLE[:-1]),
    ("damaged or cut short: its 49 bytes", DELAYED_SAMPLE + b"\n"),
    ("values that no scaling saves", with_checksum(b"RFFLOAT8\1\0\0\0")),
    ("values that no scaling saves", as_documented(version=0)),
    ("values that no scaling saves", as_documented(count=2**32 - 1)),
    ("values that no scaling saves", as_documented(exponent_bits=3)),
    ("values that no scaling saves", as_documented(dynamic=2)),
    ("values that no scaling saves", as_documented(pending=-2)),
    ("values that no scaling saves", as_documented(history=(1, math.inf))),
    ("values that no scaling saves", as_documented(history=(-1,))),
    ("of a delayed e5m2 scaling, and this one is delayed e4m3", as_documented(exponent_bits=5)),
    ("of a dynamic e5m2 scaling", DYNAMIC_SAMPLE),
    ("no bytes under the key 'float8'", DELAYED_SAMPLE.hex()),
]


@pytest.mark.parametrize(("message", "state"), BAD_STATES, ids=range(len(BAD_STATES)))
def test_a_broken_or_newer_state_is_refused_and_changes_nothing(message, state):
    scaling = DelayedScaling()
    scales_of(scaling, [4])
    with error(message):
        scaling.load_state_dict({"float8": state})
    assert scaling.stats() == ScalingStats(scale=112, history=(4,), nonfinite=0)
