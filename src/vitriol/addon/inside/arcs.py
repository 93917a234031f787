"""Each jet's arc in the viewport. The engine works them out, a moment after the artist has changed something."""

import time
from typing import Any

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from . import engine
from .baking import Job, is_editing, redraw, set_messages
from .blocks import tags_of
from .engine import Child
from .tags import source_of

_QUIET = 0.7  # The seconds without a change after which they are worked out again.
_TICK = 0.25
_COLOUR = 0.59, 1.0, 0.27


class JetLayout:
    """What the engine last said of a scene's set-up: its "arcs", the values "chosen" for each object, or an "error".

    is_stale: the scene has changed since.
    """

    def __init__(self) -> None:
        self.heard, self.scene_id, self.is_stale = dict[str, Any](), 0, False
        self._changed_at: float | None = None
        self._child: Child | None = None
        self._outline: list[Any] = []

    def of(self, scene: Any) -> dict[str, Any]:
        return self.heard if scene.session_uid == self.scene_id and scene.vitriol.shows_arcs else {}

    def note_changes(self, scene: Any, graph: Any) -> None:
        """Outdate them after an edit of what is tagged, named by a tag or at fault. Playing the animation is none."""
        if Child.is_copying or not scene.vitriol.shows_arcs:
            return
        tagged = {item: tags for item in scene.objects if (tags := tags_of(item))}
        watched = {*tagged, scene.objects.get(self.heard.get("culprit") or "")}
        watched |= {each for tags in tagged.values() for each in tags.values() if isinstance(each, bpy.types.ID)}
        edited = (each.id.original for each in graph.updates if isinstance(each.id, bpy.types.Object))
        outline = [scene.session_uid, scene.frame_start, scene.frame_end, scene.render.fps, repr(tags_of(scene))]
        outline += [scene.unit_settings.scale_length, {item.session_uid for item in tagged}]
        if outline != self._outline or not watched.isdisjoint(edited):
            self.outdate()
        self._outline = outline

    def outdate(self) -> None:
        self._changed_at, self.is_stale = time.monotonic(), True
        if not bpy.app.background and not bpy.app.timers.is_registered(_tick):
            bpy.app.timers.register(_tick, first_interval=_TICK)

    def tick(self) -> float | None:
        scene = bpy.context.scene
        if self._child is not None:
            if self._changed_at is not None:
                self._child.cancel()
            if self._child.listen():
                return _TICK
            if self._changed_at is None:
                if self.of(scene).get("error") == scene.vitriol.error != self._child.heard.get("error"):
                    set_messages(scene)  # What the last bake refused has been mended.
                self.heard, self.is_stale = self._child.heard, False
            self._child = None
            redraw("UI", "WINDOW")
        if self._changed_at is None:
            return None
        is_busy = Job.current is not None or is_editing() or bpy.app.is_job_running("RENDER")
        if is_busy or time.monotonic() - self._changed_at < _QUIET:
            return _TICK
        if scene.session_uid != self.scene_id:
            self.heard, self.scene_id = {}, scene.session_uid
        self._changed_at = None
        if engine.HAS_USD and scene.vitriol.shows_arcs and any(source_of(item) == "jet" for item in scene.objects):
            self._child = Child({"kind": "layout", "folder": ""})
        else:
            self.heard, self.is_stale = {}, False
            redraw("UI", "WINDOW")
        return _TICK

    def stop(self) -> None:
        if self._child is not None:
            self._child.cancel()
        if bpy.app.timers.is_registered(_tick):
            bpy.app.timers.unregister(_tick)
        self.heard, self.is_stale, self._child, self._changed_at = {}, False, None, None


LAYOUT = JetLayout()


def _tick() -> float | None:
    """Timers are known by identity, which a bound method lacks."""
    return LAYOUT.tick()


def segments(scene: Any) -> np.ndarray:
    """Return the two ends of each piece of a scene's arcs, one after the other."""
    pairs = [np.repeat(np.array(arc, np.float32), 2, 0)[1:-1] for arc in LAYOUT.of(scene).get("arcs", ())]
    return np.concatenate([np.zeros((0, 3), np.float32), *pairs])


def draw() -> None:
    if not (bpy.context.space_data.overlay.show_overlays and len(ends := segments(bpy.context.scene))):
        return
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    shader.uniform_float("lineWidth", 2.5 * bpy.context.preferences.system.ui_scale)
    shader.uniform_float("color", (*_COLOUR, 0.2 if LAYOUT.is_stale else 1.0))
    gpu.state.blend_set("ALPHA")
    gpu.state.depth_test_set("LESS_EQUAL")
    batch_for_shader(shader, "LINES", {"pos": ends}).draw(shader)
    gpu.state.depth_test_set("NONE")
    gpu.state.blend_set("NONE")
