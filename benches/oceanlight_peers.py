"""OceanLight at paper size in PyTorch. Usage: oceanlight_peers.py FOLDER (export | PEER)"""

import json
import sys
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from measure import PROVIDER, ROOT, best_of, timed
from oceancast.archive import Archive
from oceancast.networks import build_network
from oceancast.networks.forecaster import Forecaster
from oceancast.networks.oceanlight.network import OceanLight
from oceancast.parity import read_states, relative_error
from oceancast.recipe import read_recipe
from untrained import write_oceanlight

REPEATS = 2 if PROVIDER == "cpu" else 10


def executed_flops(network: Forecaster) -> float:
    """Those of the matrix products in our step, which leaves out what is folded."""

    def flops(module: nn.Module, *inputs: Tensor) -> float:
        with FlopCounterMode(display=False) as counter:
            module(*inputs)
        return float(counter.get_total_flops())

    assert isinstance(network, OceanLight)
    graphs, connections = network.execution().graphs, network.connections
    encode, mesh, decode = (
        flops(graphs[own].module, *graphs[own].example.values()) for own in ("encode", "mesh", "decode")
    )
    tiles = len(connections.position) / len(graphs["decode"].example["cells"])
    return tiles * (encode + decode) + mesh - flops(network.embed_mesh, connections.mesh_features)


@torch.no_grad()
def main(folder: Path, task: str) -> None:
    recipe, archive = read_recipe(ROOT / "models/recipes/oceanlight-paper.toml"), Archive(folder / "archive.zarr")
    if task == "export":
        print(executed_flops(write_oceanlight(recipe, folder)))
        return

    network = build_network(recipe, archive.domain, folder / "mesh.nc").eval().to(PROVIDER)
    # Freezing lets the compiler fold constants and pack the weights.
    predict = torch.compile(network.predict, options={"freezing": True}) if task == "torch.compile" else network.predict
    initial = archive.state(0, 1)
    offset, results = archive.domain.sea_level_offset(initial, 1), dict[str, Tensor]()
    history = (initial - offset)[None, None].to(PROVIDER)
    cost = best_of(REPEATS, lambda: timed(lambda: results.update(next=predict(history)[0].cpu())))
    ours = read_states(folder / "first.nc", archive.domain, steps=1)
    print(json.dumps({"seconds": cost.seconds, "error": relative_error(ours, results["next"] + offset, initial)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
