"""What the extension and the Blender that exports both ask of a data-block."""

from collections.abc import Iterator
from typing import Any

from bpy_extras.anim_utils import action_get_channelbag_for_slot

PREFIX = "vitriol:"
SLOT = "blender_slot"
"""The attribute in which a face's material slot goes through the engine."""


def tags_of(block: Any) -> dict[str, Any]:
    return {key: value for key, value in block.items() if key.startswith(PREFIX)}


def is_keyed(item: Any, path: str) -> bool:
    """Say whether keys or a driver set a property."""
    return any(curve.data_path == path for curve in animation_of(item))


def animation_of(block: Any) -> Iterator[Any]:
    """Yield a data-block's drivers, and the F-curves of its action and its strips."""
    if data := block.animation_data:
        yield from data.drivers
        for user in (data, *(strip for track in data.nla_tracks for strip in track.strips)):
            if user.action and (bag := action_get_channelbag_for_slot(user.action, user.action_slot)):
                yield from bag.fcurves
