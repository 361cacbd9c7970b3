"""broadcast_batch on dicts."""

import gc
import io
from types import MappingProxyType

import numpy
import pytest
import torch
from expect import error
from samples import MOVABLE, assert_same, assert_same_batch, in_both_frameworks, numbers, sample


def language_batch(seed, length=512):
    return {
        "contexts": numbers(seed, 8, length),
        "targets": numbers(seed + 1000, 8, length),
        "labels": numbers(seed + 2000, 8).numpy(),
        "ctx_eod_mask": numbers(seed, 8, length) == 0,
    }


def share(group, batch, root=0, **options):
    return group.broadcast_batch(batch if group.rank == root else None, root, **options)


def test_the_keys_reach_each_tensor_group_from_its_loading_rank_until_the_data_ends(world):
    mesh = world.mesh(tensor=2)
    # The groups have data of different lengths.
    epoch = [language_batch(10 * mesh.data.rank + step) for step in range(3 + mesh.data.rank)]
    for _ in range(2):
        loader = iter(epoch if mesh.loads else ())
        steps = 0
        while (batch := mesh.tensor.broadcast_batch(next(loader, None))) is not None:
            assert_same_batch(batch, epoch[steps])
            steps += 1
        assert steps == len(epoch)


def test_any_mix_of_types_and_shapes(world):
    shapes = [(), (0,), (3, 0, 2), (1,), (5, 3), (2, 1, 3, 2)]
    kinds = in_both_frameworks(MOVABLE)
    batch = {f"{kind} {shape}": sample(kind, 1, *shape) for kind in kinds for shape in shapes}
    assert_same_batch(share(world, batch, root=3), batch)


def test_layouts_and_roots_change_from_call_to_call(world):
    batches = [
        language_batch(0, length=4),
        language_batch(1, length=40_000),
        {},
        {"": torch.empty(0)},
        {"only empty": numpy.empty((0, 3))},
        {"größe 鍵": torch.ones(2, 3)},
        {"größe 鍵": torch.ones(3, 2)},
        {"größe 鍵": numpy.ones((3, 2), "float32")},
        dict(reversed(language_batch(2).items())),
        language_batch(2),
    ]
    for step, batch in enumerate(batches * 2):
        assert_same_batch(share(world, batch, root=step % 3), batch)


def test_views_scalars_and_other_mappings_are_taken_as_they_are(world):
    tokens = numbers(0, 4, 9)
    waves = torch.tensor([1 + 2j])
    batch = {
        "shifted": tokens[:, 1:],
        "transposed": tokens.numpy().T,
        "scalar": numpy.int32(7),
        "conjugated": waves.conj(),
        "parameter": torch.nn.Parameter(torch.ones(2)),
    }
    received = share(world, MappingProxyType(batch))
    assert_same(received["shifted"], tokens[:, 1:])
    assert_same(received["transposed"], tokens.numpy().T)
    assert_same(received["scalar"], numpy.array(7, "int32"))
    assert_same(received["conjugated"], torch.tensor([1 - 2j]))
    assert received["parameter"].tolist() == [1, 1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_float32_is_narrowed_for_all_as_pytorch_would(world, dtype):
    wide = torch.randn(20_000, generator=torch.Generator().manual_seed(0)) ** 9
    batch = {"pixels": wide, "exact": wide[:3].double(), "labels": torch.arange(3)}
    for spelling in (dtype, str(dtype).removeprefix("torch.")):
        before = world.stats().bytes
        received = share(world, batch, float32_as=spelling)
        assert_same_batch(received, {**batch, "pixels": wide.to(dtype)})
        assert world.stats().bytes - before < 0.55 * wide.nbytes
    assert batch["pixels"].dtype == torch.float32


def test_numpy_is_narrowed_to_float16(world):
    wide = numpy.linspace(-1, 1, 99, dtype="float32")
    assert_same(share(world, {"x": wide}, float32_as=numpy.float16)["x"], wide.astype("float16"))


def test_a_repeating_batch_is_one_transfer_into_two_buffers_in_turn(world):
    batch = share(world, language_batch(0))
    before = world.stats().transfers
    addresses = set()
    for step in range(20):
        batch = share(world, language_batch(step))
        addresses.add(batch["contexts"].data_ptr())
    assert world.stats().transfers - before == 20
    assert world.rank == 0 or len(addresses) == 2


def test_the_root_gets_its_own_tensors_back(world):
    batch = language_batch(0)
    received = share(world, batch)
    assert [received[key] is batch[key] for key in batch] == [world.rank == 0] * 4


@pytest.mark.parametrize("keep", ["whole", "slice", "numpy", "array"])
def test_what_is_kept_of_a_batch_never_changes(world, keep):
    part_of = {
        "whole": lambda batch: batch["targets"],
        "slice": lambda batch: batch["targets"][2:4].detach(),
        "numpy": lambda batch: batch["targets"].numpy(),
        "array": lambda batch: batch["labels"][1:],
    }[keep]
    batches = [language_batch(step, length=16 + step // 10 * 100) for step in range(40)]
    kept = [part_of(share(world, batch)) for batch in batches]
    world.close()
    gc.collect()
    for part, batch in zip(kept, batches):
        assert_same(part, part_of(batch))


def test_autograd_still_has_an_earlier_batch(world):
    weight = torch.ones(4, requires_grad=True)
    batches = ({"x": torch.full((4,), value)} for value in (1.0, 2.0, 4.0))
    loss = sum((weight * share(world, batch)["x"]).sum() for batch in batches)
    loss.backward()
    assert weight.grad.tolist() == [7] * 4


def test_a_received_batch_can_be_written_saved_and_sent_on(world):
    batch, wanted = share(world, language_batch(0)), language_batch(0)
    for each in (batch, wanted):
        each["contexts"] += 1
        each["labels"] += 1
    file = io.BytesIO()
    torch.save(batch, file)
    file.seek(0)
    assert_same_batch(torch.load(file, weights_only=False), wanted)
    assert_same_batch(share(world, batch, root=1), wanted)


def test_the_root_may_try_again_after_a_bad_batch(world):
    good = torch.ones(2)
    for pattern, batch, float32_as in [
        ("the batch is a list; pass a dict of tensors", [good], None),
        (r"batch\['n'\]: int is not a tensor; pass a PyTorch", {"x": good, "n": 3}, None),
        (r"batch\['x'\]: dict is not a tensor", {"x": {"y": good}}, None),
        (r"batch\['x'\]: .*make it dense", {"x": good.to_sparse()}, None),
        (r"batch\['x'\]: .*cannot be sent", {"x": numpy.array(["a"])}, None),
        (r"batch\['x'\]: .*mask cannot be sent", {"x": numpy.ma.masked_less([1, 2], 2)}, None),
        (r"batch\['x'\]: NumPy has no bfloat16", {"x": good.numpy()}, "bfloat16"),
        ("float32_as is 'int8'; give 'float16', 'bfloat16' or None", {"x": good}, "int8"),
        ("a key is 3; give a str", {3: good}, None),
        ("without NUL", {"a\0b": good}, None),
        ("its key is longer than", {"k" * 5000: good}, None),
    ]:
        if world.rank == 0:
            with error(pattern):
                world.broadcast_batch(batch, float32_as=float32_as)
        assert_same_batch(share(world, {"x": good}), {"x": good})
