"""Nodes by which one material serves each of a frame's renders. `inside/passes.py` sets their switches."""

from collections.abc import Sequence

from vitriol.cycles.nodes import ShaderGraph, Socket


def holds(graph: ShaderGraph, what: str) -> Socket:
    """Return 1 for the camera's rays in a render that holds out the "set" or the "effect", or keeps a "floor" solid."""
    switch = graph.add("Attribute", None, 2, attribute_name=f"vitriol_hold_{what}", attribute_type="VIEW_LAYER")
    return switch * graph.ray("Camera")


def with_holdout(surface: Socket, metres: float, marks: Sequence[str]) -> Socket:
    """Make a damaged part the set where it is uncut, within `metres` of its "rest", and has none of some `marks`."""
    graph = surface.graph
    moved = graph.math("DISTANCE", graph.y_up(graph.geometry("Position")), graph.attribute("rest", 3))
    intact = graph.math("LESS_THAN", moved, metres) * graph.math("LESS_THAN", graph.attribute("cut"), 0.5)
    for mark in marks:
        intact *= 1.0 - graph.map_range(graph.attribute(mark), 0.0, 0.1)
    held = graph.mix(holds(graph, "effect"), holds(graph, "set"), intact)
    return graph.mix(surface, graph.shader("Holdout", {}), held)
