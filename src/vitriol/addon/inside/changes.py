"""A record, kept in the .blend, of all that the extension has done to a scene, so that it can be undone exactly."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import bpy

_KINDS = ("objects", "collections", "meshes", "pointclouds", "volumes", "curves", "hair_curves", "lights", "materials",
          "node_groups", "images", "cache_files", "actions")  # fmt: skip


def with_properties(**properties: Any) -> Any:
    """Give a class Blender properties, which Blender looks for among its annotations."""

    def decorate(cls: type) -> type:
        cls.__annotations__ = properties
        return cls

    return decorate


@with_properties(
    block=bpy.props.PointerProperty(type=bpy.types.ID), path=bpy.props.StringProperty(),
    old=bpy.props.StringProperty(), new=bpy.props.StringProperty(),
)  # fmt: skip
class VitriolChange(bpy.types.PropertyGroup):
    """A data-block, or with none the scene. With a `path`, that setting of it went from `old` to `new`, in JSON.

    For a material that was made, `new` is its digest then.
    """


@with_properties(
    made=bpy.props.CollectionProperty(type=VitriolChange), settings=bpy.props.CollectionProperty(type=VitriolChange)
)
class VitriolChanges(bpy.types.PropertyGroup):
    """The data-blocks that were `made`, and the `settings` that were changed."""

    def set(self, block: Any, path: str, value: Any) -> None:
        holder, name = _holder(block, path)
        if (old := getattr(holder, name)) != value:
            setattr(holder, name, value)
            change = self.settings.add()
            change.block, change.path = None if block == self.id_data else block, path
            change.old, change.new = json.dumps(old), json.dumps(getattr(holder, name))

    @contextlib.contextmanager
    def making(self) -> Iterator[None]:
        """Take in the data-blocks that appear within."""
        before = {block.session_uid for block in _blocks()}
        try:
            yield
        finally:
            for block in _blocks():
                if block.session_uid not in before:
                    self.made.add().block = block

    def blocks(self, kind: type) -> list[Any]:
        return [each.block for each in self.made if isinstance(each.block, kind)]

    def undo(self) -> None:
        """A setting that the artist has changed since stays theirs, and so does any data of ours that they now use."""
        for change in reversed(self.settings):
            with contextlib.suppress(AttributeError, ValueError):  # Its object is gone.
                holder, name = _holder(change.block or self.id_data, change.path)
                if getattr(holder, name) == json.loads(change.new):
                    setattr(holder, name, json.loads(change.old))
        self.settings.clear()
        going, groups = self.blocks(bpy.types.Object), self.blocks(bpy.types.Collection)
        for group in groups:
            _hand_over(group, self.id_data.collection, {*going, *groups})
        left = [block for block in self.blocks(bpy.types.ID) if block not in {*going, *groups}]
        self.made.clear()
        going += groups
        while going:
            bpy.data.batch_remove(going)
            going, left = [each for each in left if not each.users], [each for each in left if each.users]


def _hand_over(group: Any, top: Any, ours: set[Any]) -> None:
    """Keep what the artist has put in a collection of ours, and nowhere else."""
    for item in group.objects:
        if item not in ours and ours.issuperset(item.users_collection):
            top.objects.link(item)
    for child in group.children:
        if child not in ours and child.name not in top.children:
            top.children.link(child)


def _holder(block: Any, path: str) -> tuple[Any, str]:
    way, _, name = path.rpartition(".")
    return block.path_resolve(way) if way else block, name


def _blocks() -> Iterator[Any]:
    for kind in _KINDS:
        yield from getattr(bpy.data, kind)


def register() -> None:
    for cls in (VitriolChange, VitriolChanges):
        bpy.utils.register_class(cls)
    bpy.types.Scene.vitriol_result = bpy.props.PointerProperty(type=VitriolChanges)


def unregister() -> None:
    del bpy.types.Scene.vitriol_result
    for cls in (VitriolChanges, VitriolChange):
        bpy.utils.unregister_class(cls)
