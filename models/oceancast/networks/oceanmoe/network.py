"""ORCA-DL, and OceanMoE, which is the same network with a mixture of experts around its fusion."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from oceancast.domain import Domain
from oceancast.errors import UserError
from oceancast.examples import Conditions, Examples, Sampler
from oceancast.networks.forecaster import Forecaster
from oceancast.networks.oceanmoe.backbone import Decoder, Encoder, Fusion, Scales
from oceancast.networks.oceanmoe.mixture import Mixture, Routing
from oceancast.networks.oceanmoe.selection import diversity
from oceancast.networks.oceanmoe.skip import LinearSkip
from oceancast.processes import PROCESSES, sum_over_processes
from oceancast.recipe import BackboneRecipe, OceanMoERecipe

# Sea water freezes near -1.9 °C, and a mixed layer has some depth.
LEAST = {"tos": -1.9, "mlotst": 1.0, "so": 0.0, "sos": 0.0, "sob": 0.0, "rsntds": 0.0}
# History enters as means over these spans of months before the start, and then over whole years.
FIRST_AGES = [0, 1, 2, 3, 6]


class Orca(Forecaster):
    """`mean` and `spread` are by calendar month and channel, the forcing's after the state's.

    The methods take them as arguments, so that the server can hold them once for all of its graphs.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, recipe: BackboneRecipe, domain: Domain) -> None:
        super().__init__(recipe, domain)
        if domain.climatology is None:
            raise UserError("this network needs a monthly archive; prepare it with --cadence monthly")
        if others := set(recipe.optional) - set(domain.variables):
            raise UserError(f"the recipe's optional {', '.join(sorted(others))} is not among its variables")
        self.recipe, self.channels = recipe, [domain.channels_of(name) for name in domain.variables]
        climatologies = [part.climatology for part in (domain, domain.forcing) if part and part.climatology]
        self.register_buffer("mean", torch.cat([part.mean for part in climatologies], 1))
        spreads = [part.floored_spread(recipe.spread_floor) for part in climatologies]
        self.register_buffer("spread", torch.cat(spreads, 1))
        edges = [age for age in [*FIRST_AGES, *range(12, recipe.history, 12)] if age < recipe.history]
        self.spans = [
            slice(recipe.history - end, recipe.history - age) for age, end in pairwise([*edges, recipe.history])
        ]

        scales, leads, spans = Scales(recipe, domain), recipe.block, len(self.spans)
        levels = [own.stop - own.start for own in self.channels]
        self.encoders = nn.ModuleList(
            Encoder(scales, spans * count, leads, spans if spans > 1 or name in recipe.optional else 0)
            for name, count in zip(domain.variables, levels, strict=True)
        )
        self.stress_encoder = Encoder(scales, len(domain.forcing.channels), 1) if domain.forcing else None
        self.fusion = Fusion(scales, len(levels), leads, forced=domain.forcing is not None)
        self.mixture = Mixture(recipe, domain, scales.widths[-1]) if isinstance(recipe, OceanMoERecipe) else None
        self.decoders = nn.ModuleList(Decoder(scales, count, leads) for count in levels)
        self.skip = LinearSkip(domain, spans, leads) if recipe.linear_skip else None

    def start_training(self, sampler: Sampler) -> None:
        """It starts as the climatology, or as the skip alone."""
        for decoder in self.decoders:
            assert isinstance(decoder, Decoder)
            nn.init.zeros_(decoder.output.weight)
            nn.init.zeros_(decoder.output.bias)
        if self.skip is not None:
            self.skip.fit(sampler, self.anomalies_of)

    def anomalies(self, history: Tensor, month: Tensor, mean: Tensor) -> Tensor:
        """By example, span of history, channel, latitude and longitude; NaN where the whole span is missing."""
        months = (month[:, None] + torch.arange(-self.history, 0, device=month.device)) % 12
        normal = mean.index_select(0, months.flatten())[:, : history.shape[2]].reshape(history.shape)
        anomalies = history - normal
        known = ~anomalies.isnan()
        anomalies, counts = anomalies.where(known, 0), known.to(anomalies.dtype)
        return torch.stack([anomalies[:, span].sum(1) / counts[:, span].sum(1) for span in self.spans], 1)

    def anomalies_of(self, examples: Examples) -> tuple[Tensor, Tensor]:
        """Those of the history's spans, and those of the targets."""
        month, steps = examples.conditions.month, torch.arange(1, examples.targets.shape[1] + 1)
        return self.anomalies(examples.history, month, self.mean), examples.targets - self.domain.normal(
            month[:, None] + steps
        )

    def begin_encoding(self, anomalies: Tensor, month: Tensor, spread: Tensor) -> list[Tensor]:
        """Each encoder takes its variable's standardised spans, and is told which of them are absent."""
        scaled = anomalies / spread.index_select(0, month - 1)[:, None, : anomalies.shape[2]]
        missing = scaled.isnan()
        scaled, absent = scaled.masked_fill(missing, 0), missing.flatten(3).to(scaled.dtype).amin(3)
        return [
            cast(Encoder, encoder).begin(scaled[:, :, own].flatten(1, 2), absent[:, :, own].amin(2))
            for encoder, own in zip(self.encoders, self.channels, strict=True)
        ]

    def encode_stress(self, forcing: Tensor, month: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
        assert self.stress_encoder is not None
        mean, spread = (maps.index_select(0, month - 1)[:, -forcing.shape[1] :] for maps in (mean, spread))
        scaled = (forcing - mean) / spread
        tokens: Tensor = self.stress_encoder(self.stress_encoder.begin(scaled.masked_fill(scaled.isnan(), 0)))[-1]
        return tokens

    def fuse(
        self, encoded: Sequence[Tensor], stress: Tensor | None, lead: Tensor, month: Tensor
    ) -> tuple[Tensor, Routing | None]:
        if self.mixture is None:
            return self.fusion(torch.stack([*encoded], 1), stress, lead), None
        states, routing = self.mixture(torch.stack([*encoded], 1), self.fusion, stress, lead, month)
        return states, routing

    def baseline(
        self, carried: Sequence[Tensor], lead: Tensor, month: Tensor, mean: Tensor, spread: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What an output of zero means, and the unit of the output. `carried` is from the skip."""
        centre, unit = (maps.index_select(0, month - 1)[:, : len(self.domain.channels)] for maps in (mean, spread))
        return centre if self.skip is None else centre + self.skip(carried, lead, month), unit

    @staticmethod
    def in_units(name: str, output: Tensor, centre: Tensor, unit: Tensor) -> Tensor:
        field = centre + output * unit
        return field.clamp(min=LEAST[name]) if name in LEAST else field

    def at_lead(
        self, history: Tensor, conditions: Conditions, lead: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Routing | None]:
        """The decoders' output for each example's `lead`, with its baseline and the routing."""
        month = (conditions.month + lead - 1) % 12 + 1
        anomalies = self.anomalies(history, conditions.month, self.mean)
        begun = self.begin_encoding(anomalies, conditions.month, self.spread)
        encoded = [encoder(own, lead) for encoder, own in zip(self.encoders, begun, strict=True)]
        forcing = conditions.forcing[torch.arange(len(lead)), lead - 1]
        stress = None if self.stress_encoder is None else self.encode_stress(forcing, month, self.mean, self.spread)
        states, routing = self.fuse([scales[-1] for scales in encoded], stress, lead, month)
        parts = zip(self.decoders, states.unbind(1), encoded, strict=True)
        output = torch.cat([decoder(state, scales[:-1], lead) for decoder, state, scales in parts], 1)
        # The skip needs single precision.
        with nullcontext() if self.skip is None else torch.autocast(history.device.type, enabled=False):
            carried = () if self.skip is None else self.skip.carry(anomalies)
            return output.float(), *self.baseline(carried, lead, month, self.mean, self.spread), routing

    def predict(self, history: Tensor, conditions: Conditions | None = None, leads: int | None = None) -> Tensor:
        assert conditions is not None
        states = []
        for lead in range(1, (leads or self.leads) + 1):
            *parts, _ = self.at_lead(history, conditions, torch.full_like(conditions.month, lead))
            variables = zip(self.domain.variables, self.channels, strict=True)
            states.append(
                torch.cat([self.in_units(name, *(part[:, own] for part in parts)) for name, own in variables], 1)
            )
        return torch.stack(states, 1)

    def loss(self, examples: Examples, step: int) -> Tensor:
        if self.mixture is not None and self.mixture.geography is not None:
            self.mixture.geography.warm_up(step)
        output, centre, unit, routing = self.at_lead(examples.history, examples.conditions, examples.lead)
        wanted = (examples.targets[torch.arange(len(output)), examples.lead - 1] - centre) / unit
        loss = self.error(output, wanted)
        if routing is not None and isinstance(self.recipe, OceanMoERecipe):
            loss = loss - self.recipe.diversity_weight * sum(map(diversity, routing.probabilities.unbind(1)))
        return loss

    def error(self, output: Tensor, wanted: Tensor) -> Tensor:
        """Each variable's area-weighted RMSE, averaged over the examples that have its label, then over variables."""
        weights = ~wanted.isnan() * self.domain.area.to(output.device)
        squares = (output - wanted.nan_to_num()).square() * weights
        sums, areas = (
            torch.stack([part[:, own].sum((1, 2, 3)) for own in self.channels], 1) for part in (squares, weights)
        )
        errors = (sums / areas.clamp(min=1e-30) + 1e-12).sqrt() * (areas > 0)
        labels = sum_over_processes((areas > 0).sum(0))
        # The processes' losses are averaged, and this is one's share of a sum.
        return PROCESSES * (errors.sum(0) / labels.clamp(min=1)).sum() / (labels > 0).sum().clamp(min=1)
