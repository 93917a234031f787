"""The one job that the engine is at for a scene, and what the panel shows of it."""

import time
from typing import Any

import bpy

from . import live, result
from .engine import Child
from .folders import folder_of

_TICK = 0.2  # Seconds.


class Job:
    """A bake, or other work in a scene's folder. It holds no data-block, since an undo would free that.

    current: the one under way.
    """

    current: "Job | None" = None

    def __init__(self, scene: Any, kind: str, **asked: Any) -> None:
        folder = folder_of(scene)
        self.child = Child({"kind": kind, "folder": str(folder), **asked}, folder / "blender" / "bake.log")
        self.scene_id, self.is_waiting = scene.session_uid, False
        self._home = self._followed = scene.frame_current
        self._shown: tuple[int, int] | None = None
        set_messages(scene)
        Job.current = self

    def start(self) -> None:
        bpy.app.timers.register(self.tick, first_interval=_TICK)

    def wait(self) -> None:
        """Finish it now, as a script would want."""
        try:
            while self.child.listen():
                time.sleep(_TICK)
        except KeyboardInterrupt:
            self.abandon()
            raise
        if bpy.context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        self._finish(bpy.context.scene)

    def abandon(self) -> None:
        self.child.cancel()
        Job.current = None

    def tick(self) -> float | None:
        """Hear from the engine, and return the seconds until the next time, as a timer does."""
        scene = next((each for each in bpy.data.scenes if each.session_uid == self.scene_id), None)
        if Job.current is not self:
            return None
        if scene is None:
            return self.abandon()
        redraw()
        if bpy.app.is_job_running("RENDER"):  # The scene must not change under it.
            return _TICK
        if self.child.listen():
            self._show_live(scene)
            return _TICK
        windows = [window for window in bpy.context.window_manager.windows if window.scene == scene]
        with bpy.context.temp_override(**({"window": windows[0]} if windows else {})):
            # An import would end the artist's editing, or a drag.
            is_busy = bpy.context.mode != "OBJECT" or any(_is_transforming(window) for window in windows)
            self.is_waiting = "result" in self.child.heard and (is_busy or bpy.context.scene != scene)
            if self.is_waiting:
                return _TICK
            self._finish(scene)
            if bpy.ops.ed.undo_push.poll():
                bpy.ops.ed.undo_push(message="Vitriol")
        return None

    def _show_live(self, scene: Any) -> None:
        run, made = self.child.heard.get("live"), self.child.heard.get("made")
        if not (run and made):
            return
        newest = run["start"] + made - 1
        if scene.vitriol.follows and scene.frame_current == self._followed:  # Until the artist moves the playhead.
            scene.frame_current = self._followed = newest
        number = min(max(scene.frame_current, run["start"]), newest)
        if self._shown != (number, len(scene.vitriol_live.made)):
            live.show_frame(scene, run, number)
            self._shown = number, len(scene.vitriol_live.made)

    def _finish(self, scene: Any) -> None:
        heard, Job.current = self.child.heard, None
        warnings, error = heard.get("warnings", []), heard.get("error", "")
        scene.vitriol_live.undo()
        if scene.frame_current == self._followed:
            scene.frame_current = self._home
        if "result" in heard:
            try:
                warnings = warnings + result.show(scene, heard["result"])
            except RuntimeError as failure:
                result.restore(scene)
                error = f"Blender could not load the take: {failure}"
        set_messages(scene, error, heard.get("culprit"), warnings)
        if heard.get("culprit"):
            select(scene, heard["culprit"])


def set_messages(scene: Any, error: str = "", culprit: str | None = None, warnings: list[str] | None = None) -> None:
    scene.vitriol.error, scene.vitriol.culprit, scene.vitriol.warnings = error, culprit or "", "\n".join(warnings or ())


def select(scene: Any, name: str) -> None:
    """Select an object alone, or what stands in for it."""
    layer = bpy.context.view_layer
    if scene != bpy.context.scene or bpy.context.mode != "OBJECT" or not (item := layer.objects.get(name)):
        return
    chosen = [each for each in layer.objects if each.vitriol_original == item] or [item]
    for each in {*layer.objects.selected, *chosen}:
        each.select_set(each in chosen)
    layer.objects.active = chosen[0]


def redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                area.tag_redraw()


def _is_transforming(window: Any) -> bool:
    return any(each.bl_idname.startswith("TRANSFORM_OT") for each in window.modal_operators)
