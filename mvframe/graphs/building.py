"""Each view's graph, from builders that see one view or all of them."""

from collections.abc import Sequence

from mvframe.parts.data import Data
from mvframe.parts.interfaces import AnyGraphBuilder, Graph, JointGraphBuilder
from mvframe.parts.registry import label


def build_graphs(builders: Sequence[AnyGraphBuilder], data: Data) -> list[Graph]:
    """Return each view's graph, given a builder for each. One that sees all the views runs once."""
    joint: dict[int, Sequence[Graph]] = {}
    for v, builder in enumerate(builders):
        if isinstance(builder, JointGraphBuilder):
            first = builders.index(builder)
            joint[v] = joint[first] if first < v else _joint_graphs(builder, data)

    def graph(v: int) -> Graph:
        builder = builders[v]
        return joint[v][v] if isinstance(builder, JointGraphBuilder) else builder.build(data.view(v))

    return data.map_views(graph)


def _joint_graphs(builder: JointGraphBuilder, data: Data) -> Sequence[Graph]:
    graphs, counts = builder.build_all(data), data.present.sum(axis=0).tolist()
    if (sizes := [graph.P.shape[0] for graph in graphs]) != counts:
        raise ValueError(
            f"The graph {label(builder)} gave graphs on {sizes} samples, but the views have {counts}."
        )
    return graphs
