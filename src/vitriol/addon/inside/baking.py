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
    is_waiting: its take is ready, but loading that now would interrupt the artist.
    """

    current: "Job | None" = None

    def __init__(self, scene: Any, kind: str, **asked: Any) -> None:
        folder = folder_of(scene)
        self.child = Child({"kind": kind, "folder": str(folder), **asked}, folder / "blender" / "bake.log")
        self.scene_id, self.is_waiting = scene.session_uid, False
        self._home = self._followed = scene.frame_current
        self._is_following = True
        self._shown: int | None = None
        set_messages(scene)
        Job.current = self

    def start(self) -> None:
        if not bpy.app.timers.is_registered(_tick):
            bpy.app.timers.register(_tick, first_interval=_TICK)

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
        """Stop the engine without waiting for it, and take its frames out of the scene."""
        self.child.cancel()
        Job.current = None
        self._put_back(self._scene())

    def tick(self) -> float | None:
        """Hear from the engine, and return the seconds until the next time, as a timer does."""
        if (scene := self._scene()) is None:
            self.abandon()
            return None
        if bpy.app.is_job_running("RENDER"):  # The scene must not change under it.
            return _TICK
        before = dict(self.child.heard), self.is_waiting
        try:
            self._advance(scene)
        except Exception as error:  # Blender drops a timer that raises, and the panel would be at work for ever.
            self.abandon()
            set_messages(scene, f"The extension failed: {error!r}. Finished frames are kept. The console has more.")
            raise
        finally:
            if Job.current is not self or before != (self.child.heard, self.is_waiting):
                redraw("UI")
        return _TICK if Job.current is self else None

    def follow(self, scene: Any) -> None:
        """Take the playhead along again, from where it is."""
        self._followed, self._is_following = scene.frame_current, True

    def note_undo(self) -> None:
        """An undo takes the frame out, and may move the playhead."""
        self._shown = None
        if self._is_following and (scene := self._scene()):
            self.follow(scene)

    def _scene(self) -> Any:
        return next((each for each in bpy.data.scenes if each.session_uid == self.scene_id), None)

    def _advance(self, scene: Any) -> None:
        is_running = self.child.listen()
        windows = [window for window in bpy.context.window_manager.windows if window.scene == scene]
        with bpy.context.temp_override(**({"window": windows[0]} if windows else {})):
            is_free = bpy.context.scene == scene and not is_editing()
            self.is_waiting = not (is_running or is_free) and "result" in self.child.heard
            if is_running and is_free:
                self._show_live(scene)
            elif not (is_running or self.is_waiting):
                try:
                    self._finish(scene)
                finally:
                    if bpy.ops.ed.undo_push.poll():
                        bpy.ops.ed.undo_push(message="Vitriol")

    def _show_live(self, scene: Any) -> None:
        run, made = self.child.heard.get("live"), self.child.heard.get("made")
        self._is_following &= scene.frame_current == self._followed
        if not (run and made):
            return
        newest = run["start"] + made - 1
        if scene.vitriol.follows and self._is_following and newest != self._followed:
            scene.frame_current = self._followed = newest
        if (number := min(max(scene.frame_current, run["start"]), newest)) != self._shown:
            live.show_frame(scene, run, number)
            self._shown = number

    def _put_back(self, scene: Any) -> None:
        live.clear()
        if scene is not None and self._is_following and scene.frame_current == self._followed != self._home:
            scene.frame_current = self._home

    def _finish(self, scene: Any) -> None:
        heard, Job.current = self.child.heard, None
        warnings, error = heard.get("warnings", []), heard.get("error", "")
        self._put_back(scene)
        if "result" in heard:
            try:
                warnings = warnings + result.show(scene, heard["result"])
            except RuntimeError as failure:
                result.restore(scene)
                error = f"Blender could not load the take: {failure}"
        set_messages(scene, error, heard.get("culprit"), warnings)
        if heard.get("culprit"):
            select(scene, heard["culprit"])


def _tick() -> float | None:
    return Job.current.tick() if Job.current else None


def stop() -> None:
    """Abandon any job, and its timer."""
    if Job.current is not None:
        Job.current.abandon()
    if bpy.app.timers.is_registered(_tick):
        bpy.app.timers.unregister(_tick)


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


def redraw(*kinds: str) -> None:
    """Redraw some kinds of region of the 3D viewports: "UI" is the sidebar, and "WINDOW" the scene, which is costly."""
    for window in bpy.context.window_manager.windows:
        for region in (each for area in window.screen.areas if area.type == "VIEW_3D" for each in area.regions):
            if region.type in kinds:
                region.tag_redraw()


def is_editing() -> bool:
    """Say whether the artist is in a mode or a drag that a change of the scene or of its frame would spoil."""
    running = (each.bl_idname for window in bpy.context.window_manager.windows for each in window.modal_operators)
    return bpy.context.mode != "OBJECT" or any(name.startswith("TRANSFORM_OT") for name in running)
