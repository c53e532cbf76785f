import json

import pytest
import torch
from torch.nn import functional

from gestured_training.describe import describe
from gestured_training.models import build
from gestured_training.models.handformer import SpatialAttention, TemporalAttention
from gestured_training.models.mme_p3d import MotionExcitation
from gestured_training.recipe import RECIPES, load_recipe
from loadtests.bench import gpu
from tests.helpers import cli

SETTINGS = load_recipe("handformer-jester").model


def test_handformer_is_the_papers_size():
    found = json.loads(cli("describe", "handformer-jester", "--json").stdout)
    assert found["parameters"] == pytest.approx(21.485e6, rel=0.05)
    assert found["macs"] == pytest.approx(5.766e9, rel=0.05)
    assert (found["input"], found["classes"]) == ([30, 224, 224, 3], 27)


def test_mme_p3d_is_the_papers_size_and_grows_as_it_does():
    two, four = (
        describe(load_recipe("mme-p3d-chalearn", [f"model.blocks={n}"])).parameters for n in (2, 4)
    )
    assert four == pytest.approx(33.93e6, rel=0.1)
    assert four - two == pytest.approx(5.26e6, rel=0.1)


@pytest.mark.parametrize(
    "name", sorted({path.stem for path in RECIPES.glob("*.yaml")} - {"teach", "teach-hands"})
)
def test_every_recipe_builds(name):
    assert describe(load_recipe(name)).macs > 0


@pytest.mark.parametrize(
    ("mixers", "features"),
    [
        ("pool, spatial, spatial, temporal", (48, 6, 6)),
        ("pool, spatial, temporal, temporal", (32, 12, 12)),
        ("pool, temporal, temporal, temporal", (16, 24, 24)),
        ("pool, pool, pool, pool", (48, 6, 6)),
    ],
)
def test_frames_join_before_the_first_temporal_stage(mixers, features):
    recipe = load_recipe("handformer-compact", [f"model.mixers=[{mixers}]"])
    network, frames = build(recipe, 3).eval(), torch.zeros(10, 96, 96, 2, dtype=torch.uint8)
    assert network.encode(frames).shape[1:] == features
    assert network(frames[None]).shape == (1, 3)


def test_spatial_attention_is_equations_4_to_6():
    block, x = SpatialAttention(4, SETTINGS), torch.randn(2, 4, 6, 6)
    fused = block.narrow(functional.pad(x, [1] * 4)) + block.wide(functional.pad(x, [2] * 4))
    assert torch.allclose(block(x), block.attention(x) * block.pointwise(fused), atol=1e-6)


def test_temporal_attention_is_equations_9_to_11():
    block, x = TemporalAttention(8, SETTINGS), torch.randn(2, 8, 5, 5)
    upsampled = functional.interpolate(block.mlp(x.mean((2, 3)))[..., None, None], 3)
    assert torch.allclose(block(x), x * block.collapse(upsampled).sigmoid(), atol=1e-6)


def test_motion_excitation_looks_one_frame_ahead():
    block, x = MotionExcitation(32), torch.rand(1, 32, 4, 6, 6) + 1
    changed = x.clone()
    changed[:, :, 2] *= 2
    gates = [(block(clip) / clip - 1)[..., 0, 0] for clip in (x, changed)]
    assert ((gates[0] - gates[1]).abs().amax((0, 1)) > 1e-4).tolist() == [False, True, True, False]
    assert torch.allclose(gates[0].mean(1), torch.ones(1, 4))


def test_averaging_the_mirror_makes_the_network_exactly_symmetric():
    network = build(load_recipe("cabin"), 3, mirror=[0, 2, 1])
    window = torch.randint(1, 256, (4, 30, 72, 96, 3), dtype=torch.uint8)
    torch.optim.swa_utils.update_bn([window], network)
    mirrored = window.flip(3)
    mirrored[..., 0] = 0 - mirrored[..., 0]
    plain = network.eval()(window)
    assert torch.allclose(network(mirrored)[:, [0, 2, 1]], plain, atol=1e-5)
    assert not torch.allclose(network(mirrored), plain, atol=1e-3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_gpu_benchmark_checks_parity(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    assert "within" in gpu.compare(device, "cabin", (2,), 1)[1].note
    stages = {figure.subject.split(",")[0] for figure in gpu.hands(device, 1, most=32)}
    assert stages == {"palms", "landmarks", "encoder", "summary", "head"}
