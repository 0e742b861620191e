"""The folded, tiled execution against the plain PyTorch forward pass, with every parameter random."""

import json
from types import SimpleNamespace

import pytest
import torch

from made_up import channels
from oceancast.archive import Archive
from oceancast.errors import UserError
from oceancast.export import write_bundle
from oceancast.networks import build_network
from oceancast.networks.oceanlight.folded import Mesh
from oceancast.parity import check_bundle, expected_forecast, read_states
from oceancast.recipe import Recipe
from support import ROOT, forecast

STEPS = 3
NETWORKS = {
    "paper": {"rollout": "stepwise"},
    "options": {"rollout": "stepwise", "history": 3, "stencil_radius": 1, "linear_skip": True},
    "direct_with_several_edges": {"rollout": "direct", "history": 2, "linear_skip": True},
}


def give_cells_several_edges(graph):
    """As an icosahedral mesh does: none to three up from each cell, and three down to it."""
    cells, nodes = len(graph.position), len(graph.node_features)
    graph.up_cell = torch.arange(cells).repeat_interleave(torch.randint(4, [cells]))
    graph.up_node, graph.up_features = torch.randint(nodes, graph.up_cell.shape), torch.rand(len(graph.up_cell), 4)
    graph.down_node, graph.down_features = torch.randint(nodes, [cells, 3]), torch.rand(cells, 3, 4)


@pytest.fixture(scope="module", params=NETWORKS)
def model(request, world, tmp_path_factory):
    settings = {"kind": "oceanlight", "width": 32, "layers": 2, "horizon": STEPS, **NETWORKS[request.param]}
    recipe = Recipe(name="random", description="", data="", network=settings, training={"steps": 1, "learning_rate": 0})
    archive = Archive(world.archive)
    network = build_network(recipe, archive.domain, world.mesh)
    assert len(network.connections.position) > 960, "the sea must span several tiles"
    if "several_edges" in request.param:
        give_cells_several_edges(network.connections)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=parameter.shape[-1] ** -0.5 if parameter.ndim > 1 else 0.5)
    bundle = tmp_path_factory.mktemp("tiled") / "bundle"
    with pytest.MonkeyPatch.context() as patch:
        # So that even this small mesh goes in several groups.
        patch.setattr(Mesh, "GROUP_BYTES", 1 << (14 if "several_edges" in request.param else 30))
        write_bundle(recipe, network, None, bundle)

    def serve(*options):
        output = bundle.parent / "forecast.nc"
        forecast(bundle, output, "--start", "2020-03-10", world.file, *options)
        return read_states(output, archive.domain, STEPS)

    return SimpleNamespace(network=network, bundle=bundle, archive=archive, serve=serve)


def test_increments_match_pytorch(model, world):
    history = torch.from_numpy(channels(world.dataset))[10 - model.network.history : 10]
    served, expected = model.serve(), expected_forecast(model.network, history, STEPS)

    assert json.loads((model.bundle / "manifest.json").read_text())["execution"]["kind"] == "tiled"
    assert torch.equal(served.isnan(), history[-1].isnan().expand_as(served))
    for got, wanted in zip((served - history[-1]).flatten(0, 1), (expected - history[-1]).flatten(0, 1), strict=True):
        sea = ~wanted.isnan()
        assert (got - wanted)[sea].abs().max() < 1e-4 * wanted[sea].std()


@pytest.mark.parametrize("options", [("--threads", 2), ("--threads", 5), ("--fold-cache", 0)], ids=str)
def test_threads_and_the_cache_change_no_bit(model, options):
    assert model.serve(*options).numpy().tobytes() == model.serve("--threads", 1).numpy().tobytes()


def test_the_export_check_notices_a_wrong_weight(model):
    assert check_bundle(model.bundle, model.network, model.archive, STEPS) < 1e-4
    bias = model.network.processor[0].update.first.bias.data
    right = bias.clone()
    bias += 0.1
    with pytest.raises(UserError, match="differs from the module"):
        check_bundle(model.bundle, model.network, model.archive, STEPS)
    bias.copy_(right)


def test_graphs_hold_no_local_paths_and_no_racing_scatter(model):
    for graph in model.bundle.glob("*.onnx"):
        assert str(ROOT).encode() not in graph.read_bytes()
        assert b"Scatter" not in graph.read_bytes()
