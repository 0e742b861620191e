"""OceanMoE at paper size in PyTorch, as the paper writes it. Usage: oceanmoe_peers.py FOLDER (export | PEER)"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from measure import PROVIDER, ROOT, best_of, timed
from oceancast.archive import Archive
from oceancast.bundle import IR_VERSION, OPSET
from oceancast.examples import Conditions, Examples
from oceancast.export import write_bundle
from oceancast.networks import build_network
from oceancast.networks.oceanmoe.graphs import Part
from oceancast.networks.oceanmoe.mixture import RoutedStage
from oceancast.networks.oceanmoe.network import Orca
from oceancast.networks.oceanmoe.selection import select_experts
from oceancast.parity import read_states, relative_error
from oceancast.recipe import read_recipe
from oceanmoe_dense import keep_first_lead, make_dense

# The paper's mean number of experts a token, in the encoder and the decoder.
LOADS = (1.76, 2.15)
REPEATS = 6


def sharpen_routers(network: Orca, examples: Examples) -> None:
    """Random routers would select most of the experts."""
    assert network.mixture is not None
    loads = dict(zip([network.mixture.encoder, network.mixture.decoder], LOADS, strict=True))

    def sharpen(stage: RoutedStage, inputs: tuple[Tensor, ...]) -> None:
        logits = stage.router(inputs[0])
        while (select_experts(logits.softmax(-1), *stage.selection) > 0).sum(-1).float().mean() > loads[stage]:
            logits *= 1.02
            stage.router.weight *= 1.02

    hooks = [stage.register_forward_pre_hook(sharpen) for stage in loads]
    network(examples.history, 1, examples.conditions)
    for hook in hooks:
        hook.remove()


def one_month(network: Orca, history: Tensor, month: Tensor, lead: Tensor) -> list[Tensor]:
    """A whole forward pass, with climatological wind stress."""
    stress = network.mean.index_select(0, (month + lead - 1) % 12)[:, None, history.shape[2] :]
    *parts, _ = network.at_lead(history, Conditions(month, stress.expand(-1, network.leads, -1, -1, -1)), lead)
    variables = zip(network.domain.variables, network.channels, strict=True)
    return [torch.cat([network.in_units(name, *(part[:, own] for part in parts)) for name, own in variables], 1)]


def write_months(network: Orca, example: dict[str, Tensor], folder: Path) -> None:
    """A graph for each lead, whose weights the runtime picks and packs as it loads."""
    month, names = (
        Part(partial(one_month, network), [network]).eval(),
        {"input_names": [*example], "output_names": ["next"]},
    )
    # The exporter's own folding of constants would take a quarter of an hour, and the runtime does it anyway.
    options: dict[str, Any] = {"opset_version": OPSET, "optimize": False, "verbose": False, **names}
    torch.onnx.export(month, tuple(example.values()), folder / "plain.onnx", **options)
    for lead in range(1, network.leads + 1):
        model = onnx.load(folder / "plain.onnx", load_external_data=False)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([lead]), model.graph.input.pop().name))
        model.ir_version = IR_VERSION
        onnx.save(model, folder / f"month{lead}.onnx")


@torch.no_grad()
def main(folder: Path, task: str) -> None:
    recipe = read_recipe(ROOT / "models/recipes/oceanmoe-paper.toml")
    archive = Archive(folder / "archive.zarr", recipe.network.variables, recipe.network.forcing)
    network = build_network(recipe, archive.domain, None).eval()
    assert isinstance(network, Orca)
    sharpen_routers(network, Examples.at(archive, [(0, 0)], 1, network.leads, len(archive.dates)))
    initial = archive.state(0, 0)
    offset = archive.domain.sea_level_offset(initial, 1)
    example = {"history": (initial - offset)[None, None], "month": torch.tensor([1]), "lead": torch.tensor([1])}
    if task == "export":
        write_bundle(recipe, network, None, folder / "bundle")
        make_dense(network)
        write_months(network, example, folder)
        return

    make_dense(network)
    keep_first_lead(network)
    month, results = Part(partial(one_month, network), [network]).eval().to(PROVIDER), dict[str, Tensor]()
    predict = torch.compile(month, options={"freezing": True}) if task == "torch.compile" else month
    inputs = [own.to(PROVIDER) for own in example.values()]
    cost = best_of(REPEATS, lambda: timed(lambda: results.update(next=predict(*inputs)[0].cpu())))
    error = relative_error(read_states(folder / "first.nc", archive.domain, 1), results["next"] + offset, initial)
    print(json.dumps({"seconds": network.leads * cost.seconds, "error": error}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
