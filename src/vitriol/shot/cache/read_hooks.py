"""The hooks that record what a pass reads while its code runs.

Python's audit events tell of the files that are opened and the folders that are listed. Where Python raises none, as
for environment variables, tests of existence and USD, the function is wrapped while the pass runs.
"""

import contextlib
import functools
import importlib
import importlib.util
import os
import re
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from types import FrameType
from typing import Any

from vitriol.formats.sequences import LISTED, files_matching
from vitriol.formats.usd_in.layers import OPENED, layer_files
from vitriol.shot.cache.inputs import Input
from vitriol.shot.cache.provenance import is_user_file
from vitriol.shot.cache.recorder import ReadRecorder
from vitriol.shot.output.names import BOOKKEEPING

# What these read bears on no result: source lines for a message or a compiler, and the machine's or terminal's state.
_HOUSEKEEPING = re.compile(
    r"(linecache|inspect|quadrants|rich|vitriol\.(cli|core\.compute|formats\.usd_paths|shot\.progress))(\.|$)"
)
_MACHINE_QUERIES = ("get_terminal_size", "get_exec_path", "which")
_recorders: list[ReadRecorder] = []  # Innermost last. Threads that a pass starts share it.
_thread = threading.local()
_users_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()  # A pool's may serve one pass after another.


@contextlib.contextmanager
def recording(recorder: ReadRecorder) -> Iterator[None]:
    """Record all that is read and written within."""
    _add_hook()
    with _wrapped(), _paused(False):
        _recorders.append(recorder)
        try:
            yield
        finally:
            _recorders.pop()
            recorder.read, recorder.copied = recorder.copied | recorder.read, {}


@contextlib.contextmanager
def noting_threads() -> Iterator[None]:
    """Remember the threads that the user's code starts within, itself or through a library or another of them."""

    def noted(thread: threading.Thread) -> None:
        with unrecorded():
            stack = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
            callers = (_module(each) for each in stack if _is_engines(each) or is_user_file(each.f_code.co_filename))
            is_users = not next(callers, "__main__").startswith(("vitriol.", "__main__"))
        if is_users or threading.current_thread() in _users_threads:
            _users_threads.add(thread)
        start(thread)

    start, threading.Thread.start = threading.Thread.start, noted  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        threading.Thread.start = start  # type: ignore[method-assign]


def unrecorded() -> contextlib.AbstractContextManager[None]:
    """Leave out what this thread reads within."""
    return _paused(True)


@contextlib.contextmanager
def _paused(paused: bool) -> Iterator[None]:
    before, _thread.paused = getattr(_thread, "paused", False), paused
    try:
        yield
    finally:
        _thread.paused = before


def _dispatch(handler: Callable[..., None], *arguments: Any) -> None:
    """Call a handler with the recorder, the stack frames from the event out to its caller, and some arguments."""
    if _recorders and not getattr(_thread, "paused", False):
        with unrecorded():
            if frames := _callers(sys._getframe(2), handler):
                handler(_recorders[-1], frames, *arguments)


def _callers(frame: FrameType | None, handler: Callable[..., None]) -> list[FrameType]:
    """Return the stack out to the nearest of the user's or the engine's, or none if the event is not the pass's."""
    frames, is_users = [], False
    while frame:
        frames.append(frame)
        module = _module(frame)
        # Of what `tempfile` does, only the files that it makes count, since the pass may read them back.
        if _HOUSEKEEPING.match(module) or (module == "tempfile" and handler not in (_made_folder, _opened)):
            return []
        is_users = is_user_file(frame.f_code.co_filename)
        if is_users or _is_engines(frame):
            break
        frame = frame.f_back
    thread = threading.current_thread()
    is_foreign = thread in _recorders[-1].other_threads and thread not in _users_threads
    if is_foreign and not (is_users and module != "__main__"):
        return []
    return frames if handler is _opened or not _is_an_import(frames) else []


def _is_engines(frame: FrameType) -> bool:
    return _module(frame).startswith("vitriol.") and _module(frame) != __name__


def _is_an_import(frames: list[FrameType]) -> bool:
    return any(_module(frame).startswith("importlib._bootstrap") for frame in frames)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_part_of_a_search(frames: list[FrameType]) -> bool:
    """Whether a glob or one of our loaders is looking through a folder, for names that are noted by their pattern."""
    return any(
        _module(frame) == "glob"
        or (_module(frame).startswith("pathlib") and frame.f_code.co_name in ("glob", "rglob"))
        or frame.f_code.co_qualname.startswith(files_matching.__name__)
        for frame in frames
    )


def _opened(recorder: ReadRecorder, frames: list[FrameType], path: Any, _mode: Any, flags: int) -> None:
    if _is_an_import(frames):
        if isinstance(path, str) and path.endswith((".py", ".pyc")):
            with contextlib.suppress(ValueError):
                path = importlib.util.source_from_cache(path)
            recorder.note("file", path)
        return
    if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
        recorder.note("file", path)
    if flags & (os.O_WRONLY | os.O_CREAT):
        recorder.wrote(path)


def _made_folder(recorder: ReadRecorder, _: Any, path: Any, *__: Any) -> None:
    if not isinstance(path, int) and not os.path.lexists(path):
        recorder.wrote(path)


def _listed(recorder: ReadRecorder, frames: list[FrameType], path: Any) -> None:
    if isinstance(path, int) or _is_part_of_a_search(frames):
        return
    folder = Path(os.fsdecode(path or "."))
    is_walking = any(frame.f_code.co_name in ("walk", "_walk") for frame in frames[:-1])
    if not (is_walking and any((each / BOOKKEEPING).is_dir() for each in (folder, *folder.parents))):
        recorder.note("listing", folder)


def _globbed(
    recorder: ReadRecorder, _: Any, pattern: Any, _recursive: bool = False, folder: Any = None, *__: Any
) -> None:
    steps = Path(os.fsdecode(pattern)).parts
    plain = next((n for n, step in enumerate(steps) if re.search(r"[*?[]", step)), max(len(steps) - 1, 0))
    recorder.note("glob", Path(os.fsdecode(folder or "."), *steps[:plain]), "/".join(steps[plain:]))


def _started_program(recorder: ReadRecorder, _: Any, __: Any, arguments: Any, folder: Any, env: Any = None) -> None:
    if env is not None:  # A copy that is made for a program counts no more than the environment that one inherits.
        recorder.copied.clear()
    for each in [arguments] if isinstance(arguments, str | bytes | os.PathLike) else arguments:
        for word in {os.fsdecode(each), *re.split(r"[\s=<'\"]+", os.fsdecode(each))}:
            recorder.note_maybe_read(Path(os.fsdecode(folder or ""), word))


def _opened_layer(recorder: ReadRecorder, _: Any, layer: Any) -> None:
    for file in layer_files(layer):
        recorder.note("file", file)


_EVENTS: dict[str, Callable[..., None]] = {
    "open": _opened,
    "os.mkdir": _made_folder,
    "os.rename": lambda recorder, _, source, target, *__: recorder.wrote(target),
    "os.listdir": _listed,
    "os.scandir": _listed,
    "glob.glob/2": _globbed,
    "pathlib.Path.glob": lambda recorder, _, folder, pattern: _globbed(recorder, _, pattern, True, folder),
    "pathlib.Path.rglob": lambda recorder, _, folder, pattern: _globbed(recorder, _, f"**/{pattern}", True, folder),
    "sqlite3.connect": lambda recorder, _, file: recorder.note_maybe_read(file),
    "subprocess.Popen": _started_program,
    "os.system": lambda recorder, _, command: _started_program(recorder, _, None, command, None),
    LISTED: lambda recorder, _, folder, pattern: recorder.note("matching", folder, pattern),
    OPENED: _opened_layer,
}


@functools.cache
def _add_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _recorders and event in _EVENTS:
            _dispatch(_EVENTS[event], *arguments)

    sys.addaudithook(hook)


def _tested(recorder: ReadRecorder, frames: list[FrameType], _: Any, path: Any = None, *__: Any) -> None:
    if not _is_part_of_a_search(frames):
        recorder.note("exists", path)
        asked = frames[-2].f_code.co_name if frames[1:] else ""
        if asked in ("stat", "getmtime", "getsize") and is_user_file(frames[-1].f_code.co_filename):
            recorder.note_maybe_read(path)  # As when it chooses the newest of some files.


def _read_variable(recorder: ReadRecorder, frames: list[FrameType], _: Any, __: Any, name: Any) -> None:
    if not any(frame.f_code.co_name in _MACHINE_QUERIES for frame in frames):
        recorder.note_variable(Input("variable", detail=os.fsdecode(name)), _place(frames))


def _copied_variables(recorder: ReadRecorder, frames: list[FrameType], *_: Any) -> None:
    recorder.copying = _place(frames)
    recorder.note_variable(Input("variables"), recorder.copying)


def _place(frames: list[FrameType]) -> tuple[Any, int]:
    return frames[-1].f_code, frames[-1].f_lasti


def _asked_directory(recorder: ReadRecorder, frames: list[FrameType], *_: Any) -> None:
    if not any(_module(frame) == "numpy.lib._datasource" for frame in frames):  # `np.loadtxt` asks, for downloads.
        recorder.note("directory")


def _made_text(recorder: ReadRecorder, frames: list[FrameType], text: Any, *_: Any) -> None:
    """Note a path that the user's code or a library has just turned into text."""
    caller = next((frame for frame in frames if frame.f_code.co_name != "__fspath__"), frames[0])
    if _module(caller).partition(".")[0] not in (*sys.stdlib_module_names, "vitriol"):
        recorder.note_maybe_read(text)


def _opened_stage(recorder: ReadRecorder, frames: list[FrameType], opened: Any, given: Any = None, *_: Any) -> None:
    if is_user_file(frames[-1].f_code.co_filename):  # Our loaders raise their own event.
        if isinstance(given, str):
            recorder.note("file", given)
        if opened:
            _opened_layer(recorder, frames, opened.GetRootLayer() if hasattr(opened, "GetRootLayer") else opened)


def _wrappings() -> Iterator[tuple[Any, str, Callable[..., None]]]:
    """Yield each function that raises no audit event, by its owner and name, with a handler of its result."""
    environment = type(os.environ)
    yield environment, "__getitem__", _read_variable
    yield environment, "__iter__", _copied_variables
    yield os, "getcwd", _asked_directory
    yield os, "readlink", lambda recorder, _, __, path=None: recorder.note("link", path)
    yield from ((os, name, _tested) for name in ("stat", "access"))
    yield from ((os.path, name, _tested) for name in ("exists", "isfile", "isdir"))  # Windows has its own.
    yield PurePath, "__str__", _made_text
    yield os.path, "join", _made_text
    yield (
        importlib,
        "import_module",
        lambda recorder, _, module, *__: recorder.note_maybe_read(getattr(module, "__file__", None)),
    )
    if "pxr.Usd" in sys.modules:
        from pxr import Sdf, Usd

        yield from ((Usd.Stage, name, _opened_stage) for name in ("Open", "OpenMasked"))
        yield from ((Sdf.Layer, name, _opened_stage) for name in ("FindOrOpen", "OpenAsAnonymous"))


@contextlib.contextmanager
def _wrapped() -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for owner, name, handler in _wrappings():
            if getattr(function := getattr(owner, name), "__code__", None) is _WRAPPER:  # By a pass further out.
                continue
            original, wrapper = vars(owner)[name], _reporting(function, handler)
            setattr(owner, name, staticmethod(wrapper) if isinstance(original, staticmethod) else wrapper)
            undo.callback(setattr, owner, name, original)
        yield


def _reporting(function: Callable[..., Any], handler: Callable[..., None]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **named: Any) -> Any:
        result = None
        try:
            return (result := function(*arguments, **named))
        finally:  # That a thing is missing is read too.
            _dispatch(handler, result, *arguments)

    return wrapper


_WRAPPER = _reporting(print, print).__code__
