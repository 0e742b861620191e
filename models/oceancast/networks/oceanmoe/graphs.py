"""The network cut into graphs, so that variables run side by side and those that nobody wants are not decoded."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from oceancast.networks.forecaster import Execution, Graph
from oceancast.networks.oceanmoe.geography import routing_grid
from oceancast.networks.oceanmoe.network import Orca
from oceancast.recipe import OceanMoERecipe

Function = Callable[..., Sequence[Tensor]]


class Part(nn.Module):
    def __init__(self, function: Function, modules: Sequence[nn.Module | None]) -> None:
        super().__init__()
        self.function, self.used = function, nn.ModuleList(filter(None, modules))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.function(*inputs))


class ServedOrca(Orca):
    @torch.no_grad()
    def execution(self) -> Execution:
        domain, names, one = self.domain, self.domain.variables, torch.tensor([1])
        known = {
            "lead": one,
            "month": one.clone(),
            "start_month": one.clone(),
            "mean": self.mean,
            "spread": self.spread,
        }
        known["history"] = torch.randn(self.history, *domain.wet.shape)
        known["forcing"] = torch.randn(domain.forcing.wet.shape if domain.forcing else 0)
        graphs: dict[str, Graph] = {}

        def add(
            name: str, function: Function, inputs: list[str], outputs: list[str], *modules: nn.Module | None
        ) -> None:
            """Each part is run once, for the examples of those after it. Its name starts with its group."""
            example = {name: known[name] for name in inputs}
            known.update(zip(outputs, (result.contiguous() for result in function(*example.values())), strict=True))
            graphs[name] = Graph(Part(function, modules).eval(), example, outputs, group=name.split("_")[0])

        def each(*kinds: str) -> list[str]:
            return [f"{kind}_{name}" for name in names for kind in kinds]

        carried = [] if self.skip is None else ["carried_local", "carried_modes"]
        stress = [] if self.stress_encoder is None else ["stress"]
        routing = [] if self.mixture is None else ["routing_probabilities", "routing_weights", "routing_sources"]
        skips = [[f"scale{scale}_{name}" for scale in range(len(self.recipe.depths) - 1)] for name in names]

        add(
            "begin",
            self._begin,
            ["history", "start_month", "mean", "spread"],
            each("begun") + carried,
            self.skip,
            self.encoders,
        )
        for name, encoder, own in zip(names, self.encoders, skips, strict=True):
            add(
                f"encode_{name}",
                encoder,
                [f"begun_{name}", "lead"],
                [*own, f"encoded_{name}"],
                encoder,
            )
        add(
            "encode_baseline",
            self._baseline,
            ["lead", "month", "mean", "spread", *carried],
            each("centre", "unit"),
            self.skip,
        )
        if stress:
            add(
                "encode_stress",
                self._encode_stress,
                ["forcing", "month", "mean", "spread"],
                stress,
                self.stress_encoder,
            )
        add(
            "fuse",
            self._fuse,
            ["lead", "month", *each("encoded"), *stress],
            each("fused") + routing,
            self.fusion,
            self.mixture,
        )
        for name, decoder, own in zip(names, self.decoders, skips, strict=True):
            inputs = ["lead", f"centre_{name}", f"unit_{name}", f"fused_{name}", *own]
            add(f"decode_{name}", partial(self._decode, name, decoder), inputs, [f"next_{name}"], decoder)

        by_month = ("month", "channel_or_forcing", "latitude", "longitude")
        execution = Execution("whole", graphs, {"mean": (by_month, self.mean), "spread": (by_month, self.spread)})
        if isinstance(self.recipe, OceanMoERecipe):
            sea, latitude, longitude = routing_grid(self.recipe, domain)
            execution.statics["routing_sea"] = (("routing_latitude", "routing_longitude"), sea)
            execution.statics["routing_latitude"] = (("routing_latitude",), latitude)
            execution.statics["routing_longitude"] = (("routing_longitude",), longitude)
        return execution

    def _begin(self, history: Tensor, month: Tensor, mean: Tensor, spread: Tensor) -> list[Tensor]:
        anomalies = self.anomalies(history[None], month, mean)
        begun = self.begin_encoding(anomalies, month, spread)
        return begun if self.skip is None else [*begun, *self.skip.carry(anomalies)]

    def _encode_stress(self, forcing: Tensor, month: Tensor, mean: Tensor, spread: Tensor) -> list[Tensor]:
        return [self.encode_stress(forcing[None], month, mean, spread)]

    def _fuse(self, lead: Tensor, month: Tensor, *encoded: Tensor) -> list[Tensor]:
        stress = None if self.stress_encoder is None else encoded[-1]
        states, routing = self.fuse(encoded[: len(self.encoders)], stress, lead, month)
        return [*states.unbind(1), *(part.squeeze(0) for part in routing or ())]

    def _baseline(self, lead: Tensor, month: Tensor, mean: Tensor, spread: Tensor, *carried: Tensor) -> list[Tensor]:
        baseline = self.baseline(carried, lead, month, mean, spread)
        return [part[:, own].squeeze(0) for own in self.channels for part in baseline]

    def _decode(
        self, name: str, decoder: nn.Module, lead: Tensor, centre: Tensor, unit: Tensor, *tokens: Tensor
    ) -> list[Tensor]:
        return [self.in_units(name, decoder(tokens[0], tokens[1:], lead).squeeze(0), centre, unit)]
