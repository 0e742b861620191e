"""OceanMoE as the paper writes it: every token is computed, land is masked, and windows are rolled and cut."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from oceancast.networks.oceanmoe.backbone import Decoder, Encoder, lattice_of
from oceancast.networks.oceanmoe.lattice import Lattice, Pair, Patches, into_blocks
from oceancast.networks.oceanmoe.network import Orca
from oceancast.networks.oceanmoe.swin import Block, LinearByLead


def cut(tokens: Tensor, grid: Pair, block: Pair) -> Tensor:
    """By block, place in it and width, for one example."""
    return (
        tokens.reshape(grid[0] // block[0], block[0], -1, block[1], tokens.shape[-1])
        .transpose(1, 2)
        .flatten(0, 1)
        .flatten(1, 2)
    )


def joined(blocks: Tensor, grid: Pair, block: Pair) -> Tensor:
    return blocks.reshape(grid[0] // block[0], grid[1] // block[1], *block, -1).transpose(1, 2).reshape(*grid, -1)


def on_all_tokens(values: Tensor, sea: Tensor) -> Tensor:
    return values.new_zeros(sea.numel(), values.shape[1]).index_put((sea.flatten(),), values)


class DenseWindows(nn.Module):
    mask: Tensor
    cos: Tensor
    sin: Tensor

    def __init__(self, sparse: nn.Module, sea: Tensor, shape: Pair, shifted: bool) -> None:
        super().__init__()
        self.grid, self.shape = (sea.shape[0], sea.shape[1]), shape
        self.shift = [size // 2 * shifted for size in shape]
        # The rows that roll over the edge see only each other, and land only land.
        rolled_over = torch.arange(len(sea))[:, None] < self.shift[0]
        kinds = cut((sea.roll(self.shift, (0, 1)) * (1 + rolled_over))[..., None], self.grid, shape)
        self.register_buffer("mask", (kinds == kinds.mT)[:, None])
        self.register_buffer("cos", sparse.get_buffer("cos"))
        self.register_buffer("sin", sparse.get_buffer("sin"))

    def forward(self, query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
        def by_head(tokens: Tensor) -> Tensor:
            windows = cut(self.roll(tokens.reshape(*self.grid, -1), 1), self.grid, self.shape)
            return torch.unflatten(windows, -1, (heads, -1)).transpose(1, 2)

        def rotated(vectors: Tensor) -> Tensor:
            first, second = by_head(vectors).chunk(2, -1)
            return torch.cat([first * self.cos - second * self.sin, second * self.cos + first * self.sin], -1)

        attended = functional.scaled_dot_product_attention(rotated(query), rotated(key), by_head(value), self.mask)
        return self.roll(joined(attended.transpose(1, 2), self.grid, self.shape), -1).flatten(0, 1)[None]

    def roll(self, tokens: Tensor, direction: int) -> Tensor:
        return tokens.roll([direction * size for size in self.shift], (0, 1)) if any(self.shift) else tokens


class DenseLattice(nn.Module):
    finer_sea: Tensor

    def __init__(self, finer_sea: Tensor) -> None:
        super().__init__()
        self.grid = finer_sea.shape[0], finer_sea.shape[1]
        self.register_buffer("finer_sea", finer_sea.flatten()[:, None].float())

    def merge(self, finer: Tensor) -> Tensor:
        return cut(finer * self.finer_sea, self.grid, (2, 2)).flatten(1)[None]

    def split(self, tokens: Tensor) -> Tensor:
        return joined(tokens, self.grid, (2, 2)).flatten(0, 1)[None]


class DensePatches(nn.Module):
    def __init__(self, sparse: Patches) -> None:
        super().__init__()
        self.grid, self.patch = (sparse.grid[0], sparse.grid[1]), sparse.patch

    def merge(self, fields: Tensor) -> Tensor:
        return into_blocks(fields, self.patch).permute(0, 2, 3, 4, 1).flatten(3).flatten(1, 2)

    def split(self, tokens: Tensor) -> Tensor:
        return joined(tokens, self.grid, self.patch).permute(2, 0, 1)[None]


class SeaMean(nn.Module):
    """Gives land the sea's mean, so that the mean over all tokens is the sea's."""

    sea: Tensor

    def __init__(self, fusion: nn.Module, sea: Tensor) -> None:
        super().__init__()
        self.fusion = fusion
        self.register_buffer("sea", sea.flatten()[:, None])

    def forward(self, encoded: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        fused, sources = self.fusion(encoded, embeddings)
        return fused.where(self.sea, (fused * self.sea).sum(2, keepdim=True) / self.sea.sum()), sources


def make_dense(network: Orca) -> None:
    """The same function at sea, for one example on a grid that wraps and that the windows divide."""
    assert network.mixture is not None and network.mixture.geography is not None
    coders = [own for own in network.modules() if isinstance(own, Encoder | Decoder)]
    sparse: list[Lattice] = [lattice_of(coders[0].lattices, scale) for scale in range(len(network.recipe.depths))]
    assert isinstance(sparse[0], Patches)
    seas = [lattice.sea for lattice in sparse]

    def open_windows(stage: nn.Module, sea: Tensor, shape: Pair, shifts: bool) -> None:
        for number, block in enumerate(stage.children()):
            block.add_module(
                "windows", DenseWindows(block.get_submodule("windows"), sea, shape, shifts and number % 2 == 1)
            )

    for coder in coders:
        coder.lattices = nn.ModuleList([DensePatches(sparse[0]), *map(DenseLattice, seas[:-1])])
        for stage, sea in zip(coder.stages, seas, strict=True):
            open_windows(stage, sea, network.recipe.window, shifts=True)
        if isinstance(coder, Encoder):
            coder.positions = nn.Parameter(on_all_tokens(coder.positions, seas[0]))
    open_windows(network.fusion.stage, seas[-1], (seas[-1].shape[0], seas[-1].shape[1]), shifts=False)
    network.fusion.positions = nn.Parameter(on_all_tokens(network.fusion.positions, seas[-1]))
    network.mixture.add_module("target_fusion", SeaMean(network.mixture.target_fusion, seas[-1]))
    network.mixture.geography.harmonics = on_all_tokens(network.mixture.geography.harmonics, seas[-1])


class OneLead(nn.Linear):
    def __init__(self, layer: LinearByLead) -> None:
        super().__init__(*layer.weight.shape[1:])
        self.weight, self.bias = (
            nn.Parameter(layer.weight[0].T.contiguous()),
            nn.Parameter(layer.bias[: self.out_features]),
        )

    def forward(self, input: Tensor, lead: Tensor | None = None) -> Tensor:
        return super().forward(input)


def keep_first_lead(network: Orca) -> None:
    """So that no weights are picked while it runs."""
    for block in [own for own in network.modules() if isinstance(own, Block)]:
        block.add_module("widen", OneLead(block.widen))
        block.add_module("narrow", OneLead(block.narrow))
