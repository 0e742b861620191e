"""OceanLight rearranged for serving: the same function in two thirds of the arithmetic.

A message's first layer acts on [sender; receiver; edge], so it is the sum of three products. The
edge's part never changes and is folded once, when the model loads. The mesh's part is computed once
for each node and gathered. Only the cell's own part is left to do for each cell.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from oceancast.networks.forecaster import Execution, Graph
from oceancast.networks.oceanlight.connections import Connections
from oceancast.networks.oceanlight.layers import InteractionNetwork
from oceancast.networks.oceanlight.network import OceanLight

STATIC_DIMENSIONS = {
    "position": ("cell",),
    "neighbours": ("cell", "stencil"),
    "cell_features": ("cell", "node_feature"),
    "node_features": ("node", "node_feature"),
    "up_cell": ("up_edge",),
    "up_node": ("up_edge",),
    "up_features": ("up_edge", "edge_feature"),
    "down_node": ("cell", "down_edge"),
    "down_features": ("cell", "down_edge", "edge_feature"),
}


class SplitMessage(nn.Module):
    """The first layer of an interaction network's message, in its three parts."""

    def __init__(self, layer: InteractionNetwork) -> None:
        super().__init__()
        self.layer = layer
        self.bias = layer.message.first.bias
        self.sender, self.receiver, self.edge = (
            nn.Parameter(part.contiguous()) for part in layer.message.first.weight.chunk(3, 1)
        )


class SumByReceiver(nn.Module):
    """Sums messages in groups of a few, then those sums, until each node has one.

    In ONNX Runtime a scatter is either slow (ScatterElements) or races on several threads (ScatterND).
    """

    GROUP = 8
    members: Tensor
    used: Tensor

    def __init__(self, receiver: Tensor, nodes: int) -> None:
        super().__init__()
        counts = receiver.bincount(minlength=nodes)
        groups = (counts / self.GROUP).ceil().long().clamp(min=1)
        group_receiver = torch.arange(nodes).repeat_interleave(groups)
        turn = torch.arange(len(group_receiver)) - (groups.cumsum(0) - groups)[group_receiver]
        rank = turn[:, None] * self.GROUP + torch.arange(self.GROUP)
        used = rank < counts[group_receiver, None]
        first = (counts.cumsum(0) - counts)[group_receiver, None]
        self.register_buffer("members", receiver.argsort(stable=True)[(first + rank) * used].flatten())
        self.register_buffer("used", used[:, None].float())
        self.rest = SumByReceiver(group_receiver, nodes) if len(group_receiver) > nodes else nn.Identity()

    def forward(self, messages: Tensor) -> Tensor:
        grouped = messages.index_select(0, self.members).unflatten(0, (-1, self.GROUP))
        sums: Tensor = self.rest((self.used @ grouped).squeeze(1))
        return sums


class Part(nn.Module):
    def __init__(self, network: OceanLight) -> None:
        super().__init__()
        self.network = network
        self.up, self.down = SplitMessage(network.encoder), SplitMessage(network.decoder)
        self.nodes = nn.Parameter(network.embed_nodes(network.connections.node_features))
        self.up_node_term = nn.Parameter(linear(self.nodes, self.up.receiver, self.up.bias))


class FoldEncoder(Part):
    def forward(self, up_node: Tensor, up_features: Tensor) -> Tensor:
        return linear(self.network.embed_up(up_features), self.up.edge) + self.up_node_term.index_select(0, up_node)


class FoldDecoder(Part):
    def forward(self, down_features: Tensor) -> Tensor:
        return linear(self.network.embed_down(down_features.flatten(0, 1)), self.down.edge, self.down.bias)


class Encode(Part):
    def forward(
        self,
        history: Tensor,
        neighbours: Tensor,
        cell_features: Tensor,
        up_cell: Tensor,
        up_node: Tensor,
        tile_nodes: Tensor,
        up_term: Tensor,
    ) -> tuple[Tensor, ...]:
        network = self.network
        inputs = network.cell_inputs(history, neighbours)
        cells = network.embed_cells(inputs, cell_features)
        messages = network.encoder.message.finish(linear(cells, self.up.sender).index_select(0, up_cell) + up_term)
        # A tile has few nodes, and a product sums in a fixed order on any device, where a scatter does not.
        sums = (tile_nodes[:, None] == up_node).float() @ messages
        outputs = (sums, cells + network.update_cells(cells))
        return outputs if network.skip is None else (*outputs, network.skip(inputs))


class EdgeGroup(nn.Module):
    """The mesh's edges into a range of nodes."""

    sender: Tensor
    receiver: Tensor
    features: Tensor

    def __init__(self, graph: Connections, nodes: range) -> None:
        super().__init__()
        own = (graph.receiver >= nodes.start) & (graph.receiver < nodes.stop)
        for name, values in {
            "sender": graph.sender,
            "receiver": graph.receiver,
            "features": graph.mesh_features,
        }.items():
            self.register_buffer(name, values[own])
        self.sum_by_receiver = SumByReceiver(self.receiver - nodes.start, len(nodes))


class Mesh(Part):
    """The edges go through each layer in groups, which stay in cache."""

    GROUP_BYTES, MOST_GROUPS = 8 << 20, 8

    def __init__(self, network: OceanLight) -> None:
        super().__init__(network)
        receivers = network.connections.receiver.sort().values
        count = min(-(-len(receivers) * self.nodes[0].nbytes // self.GROUP_BYTES), self.MOST_GROUPS)
        firsts = sorted({int(part[0]) for part in receivers.chunk(count)})
        bounds = [0, *firsts[1:], len(self.nodes)]
        self.groups = nn.ModuleList(EdgeGroup(network.connections, range(*ends)) for ends in pairwise(bounds))
        self.layers = nn.ModuleList(
            SplitMessage(layer) for layer in network.processor.children() if isinstance(layer, InteractionNetwork)
        )

    def forward(self, sums: Tensor) -> Tensor:
        network, groups = self.network, [group for group in self.groups if isinstance(group, EdgeGroup)]
        nodes = self.nodes + network.encoder.update(self.nodes, sums)
        edges = [network.embed_mesh(group.features) for group in groups]
        for split in self.layers:
            assert isinstance(split, SplitMessage)
            sent, received = linear(nodes, split.sender), linear(nodes, split.receiver, split.bias)
            group_sums = []
            for number, group in enumerate(groups):
                from_nodes = sent.index_select(0, group.sender) + received.index_select(0, group.receiver)
                messages = split.layer.message.finish(torch.addmm(from_nodes, edges[number], split.edge.T))
                edges[number] = edges[number] + messages
                group_sums.append(group.sum_by_receiver(messages))
            nodes = nodes + split.layer.update(nodes, torch.cat(group_sums))
        return linear(nodes, self.down.sender)


class Decode(Part):
    """Every lead at once, for they differ only in the last layers."""

    def forward(
        self,
        cells: Tensor,
        history: Tensor,
        neighbours: Tensor,
        down_node: Tensor,
        down_term: Tensor,
        node_term: Tensor,
        skipped: Tensor | None = None,
    ) -> Tensor:
        network = self.network
        from_mesh = down_term + node_term.index_select(0, down_node.flatten())
        if (degree := down_node.shape[1]) == 1:
            sums = network.decoder.message.finish(torch.addmm(from_mesh, cells, self.down.receiver.T))
        else:
            first_layer = from_mesh.unflatten(0, (-1, degree)) + linear(cells, self.down.receiver)[:, None]
            sums = network.decoder.message.finish(first_layer).sum(1)
        increments = network.output(network.output_hidden(cells + network.decoder.update(cells, sums)))
        if skipped is not None:
            increments = increments + skipped
        return network.add_increments(history.index_select(0, neighbours[:, 0])[:, -1], increments).T


class TiledOceanLight(OceanLight):
    @torch.no_grad()
    def execution(self) -> Execution:
        graph = self.connections
        statics = {name: (dimensions, graph.get_buffer(name)) for name, dimensions in STATIC_DIMENSIONS.items()}
        # Each part is run on a made-up tile of five cells, which gives the next its example.
        tile = {name: values[torch.zeros(5, dtype=torch.int64)] for name, (_, values) in statics.items()}
        tile |= {"tile_nodes": torch.arange(3), "neighbours": torch.zeros_like(tile["neighbours"])}
        whole = {"history": torch.zeros(7, self.history, len(self.mean))}
        varying = {*tile, "history", "up_term", "down_term", "cells", "skipped"}
        known = tile | whole

        def part(module: Part, inputs: str, outputs: str) -> Graph:
            example = {name: known[name] for name in inputs.split()}
            results = module(**example)
            known.update(zip(outputs.split(), results if isinstance(results, tuple) else [results], strict=True))
            return Graph(module, example, outputs.split(), varying, shared=True)

        skipped = "" if self.skip is None else " skipped"
        graphs = {
            "fold_encoder": part(FoldEncoder(self), "up_node up_features", "up_term"),
            "fold_decoder": part(FoldDecoder(self), "down_features", "down_term"),
            "encode": part(
                Encode(self),
                "history neighbours cell_features up_cell up_node tile_nodes up_term",
                "sums cells" + skipped,
            ),
        }
        known["sums"] = torch.zeros(len(graph.node_features), known["sums"].shape[1])
        graphs["mesh"] = part(Mesh(self), "sums", "node_term")
        graphs["decode"] = part(
            Decode(self), "cells history neighbours down_node down_term node_term" + skipped, "leads"
        )
        return Execution("tiled", graphs, statics)
