"""The backbone's transformer block. Tensors are by example, token and width; `lead` is by example, from 1."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from oceancast.networks.oceanmoe.windows import Windows

MLP_RATIO = 4


def small_normal(*shape: int) -> nn.Parameter:
    return nn.Parameter(0.02 * torch.randn(shape))


class LinearByLead(nn.Module):
    def __init__(self, inputs: int, outputs: int, leads: int) -> None:
        super().__init__()
        self.weight, self.bias = small_normal(leads, inputs, outputs), nn.Parameter(torch.zeros(leads * outputs))

    def forward(self, tokens: Tensor, lead: Tensor | None) -> Tensor:
        weight: Tensor = self.weight
        bias = self.bias.reshape(len(weight), 1, -1)
        if lead is not None:
            weight, bias = weight.index_select(0, lead - 1), bias.index_select(0, lead - 1)
        if tokens.shape[0] == 1:
            # Indexing would be exported as a copy.
            return torch.addmm(bias.flatten(), tokens.squeeze(0), weight.squeeze(0))[None]
        return tokens @ weight + bias


class Block(nn.Module):
    """Attention that all leads share, and an MLP for each."""

    def __init__(self, width: int, heads: int, leads: int, windows: Windows, drop_rate: float) -> None:
        super().__init__()
        self.heads, self.windows, self.drop_rate = heads, windows, drop_rate
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.widen = LinearByLead(width, MLP_RATIO * width, leads)
        self.narrow = LinearByLead(MLP_RATIO * width, width, leads)

    def attend(self, tokens: Tensor) -> Tensor:
        normed = self.attention_norm(tokens)
        return tokens + self.sometimes(
            self.mix(self.windows(self.query(normed), self.key(normed), self.value(normed), self.heads))
        )

    def forward(self, tokens: Tensor, lead: Tensor | None, attended: bool = False) -> Tensor:
        tokens = tokens if attended else self.attend(tokens)
        return tokens + self.sometimes(self.narrow(functional.gelu(self.widen(self.mlp_norm(tokens), lead)), lead))

    def sometimes(self, branch: Tensor) -> Tensor:
        """Stochastic depth."""
        if not self.training or not self.drop_rate:
            return branch
        return branch * functional.dropout(branch.new_ones(len(branch), 1, 1), self.drop_rate)


class Stage(nn.ModuleList):
    """Blocks that take turns among the `windows`."""

    def __init__(self, width: int, heads: int, leads: int, windows: Sequence[Windows], drop_rates: list[float]) -> None:
        super().__init__(
            Block(width, heads, leads, windows[number % len(windows)], rate) for number, rate in enumerate(drop_rates)
        )

    def forward(self, tokens: Tensor, lead: Tensor | None, attended: bool = False) -> Tensor:
        """`attended` tokens have been through the first block's attention."""
        for number, block in enumerate(self):
            tokens = block(tokens, lead, attended and number == 0)
        return tokens
