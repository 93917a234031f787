"""Finding a shot by recipe name, file or scene, and calling it to get its passes."""

import contextlib
import importlib
import inspect
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from vitriol.core.errors import VitriolError, unknown
from vitriol.core.paths import user_path
from vitriol.formats.meshes import READERS
from vitriol.formats.spaces import Space, recording_spaces
from vitriol.shot.cache.provenance import RECIPES, is_user_file
from vitriol.shot.cache.read_hooks import noting_threads
from vitriol.shot.clips import Call, recording_calls
from vitriol.shot.parameters import Parameter, parameters_of
from vitriol.shot.take import Delivery, Take

ShotSource = str | Path | Callable[..., Delivery]
_SCENE_SHOT = RECIPES / "_scene.py"


@dataclass(frozen=True)
class Shot:
    """A shot function, with the name that its output takes by default, and the spaces that its module loaded.

    folder: that of its file, if it was loaded from one of the user's.
    """

    name: str
    description: str
    function: Callable[..., Delivery]
    spaces: tuple[Space, ...] = ()
    folder: Path | None = None

    @property
    def parameters(self) -> dict[str, Parameter]:
        return parameters_of(self.function)

    def parameters_for(self, names: Iterable[str]) -> dict[str, Parameter]:
        """Return its parameters, with any that it has only because they are among the `names` being set."""
        return self.parameters

    def build(self, take: Take, values: Mapping[str, Any]) -> tuple[Delivery, list[Call]]:
        """Call the shot, which runs no pass, and return what it delivers and the passes that it called."""
        with recording_calls() as calls, recording_spaces() as spaces:
            delivery = self._call(take, values)
        if not isinstance(delivery, Delivery):
            raise VitriolError(f"The shot '{self.name}' returned a {type(delivery).__name__}. Return a Delivery.")
        spaces = list(dict.fromkeys([*delivery.spaces, *self.spaces, *spaces]))
        delivery = Delivery.stored(**vars(delivery) | {"spaces": [space for space in spaces if space != Space()]})
        return delivery, calls + [clip.call for clip in delivery.clips]

    def _call(self, take: Take, values: Mapping[str, Any]) -> Delivery:
        return self.function(take, **values)


@dataclass(frozen=True)
class SceneShot(Shot):
    """The shot of a scene's `file`. Any name of the form PRIM.TAG is a parameter, which `tag_parameter` makes."""

    _: KW_ONLY
    file: Path
    scene_wide: Mapping[str, Parameter]
    tag_parameter: Callable[[str], Parameter]

    @property
    def parameters(self) -> dict[str, Parameter]:
        return dict(self.scene_wide)

    def parameters_for(self, names: Iterable[str]) -> dict[str, Parameter]:
        own, tags = self.parameters, {}
        for name in names:
            if "." in name:
                tags[name] = self.tag_parameter(name)
            elif name not in own:
                raise VitriolError(f"{unknown('parameter', name, own)} A tag follows its prim: /World/mouth.speed=8.")
        return own | tags

    def _call(self, take: Take, values: Mapping[str, Any]) -> Delivery:
        return self.function(take, self.file, values)


def recipes() -> dict[str, Path]:
    """Return the file of each recipe, by name."""
    return {path.stem: path for path in sorted(RECIPES.glob("*.py")) if not path.name.startswith("_")}


def is_scene(path: Path) -> bool:
    """Say whether a path is named as a file of geometry is."""
    return path.suffix.lower() in READERS and not path.is_dir()


def shot_file(source: str | Path) -> Path:
    """Return the file of a recipe's name, a Python file, a scene, or a folder that `vitriol new` made."""
    if isinstance(source, str) and source in recipes():
        return recipes()[source]
    path = user_path(source)
    if path.is_dir() and (path / "shot.py").is_file():
        return path / "shot.py"
    if path.suffix.lower() == ".py" or is_scene(path):
        if not path.is_file():
            raise VitriolError(
                f"The {'scene' if is_scene(path) else 'shot file'} {path} does not exist. Check the path."
            )
        return path
    if path.is_file():
        raise VitriolError(f"{path} is not a shot. Give a recipe, a Python file, or a scene as USD or glTF.")
    raise unknown("recipe", str(source), recipes())


@contextlib.contextmanager
def loaded(source: ShotSource) -> Iterator[Shot]:
    """Load a shot. Within, a shot file can import the modules beside it, which each load reads afresh."""
    if callable(source):
        with noting_threads():
            yield Shot(getattr(source, "__name__", "shot"), inspect.getdoc(source) or "", source)
        return
    file = shot_file(source)
    path = _SCENE_SHOT if is_scene(file) else file.resolve()
    with noting_threads(), _importing_from(path.parent) if path.parent != RECIPES else contextlib.nullcontext():
        module = types.ModuleType(f"vitriol_shot_{path.stem.replace('.', '_')}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module  # Dataclasses and type hints look their module up.
        try:
            text = path.read_bytes()
        except OSError as error:
            raise VitriolError(f"{path} cannot be read: {error.strerror}.") from None
        with recording_spaces() as spaces:
            exec(compile(text, str(path), "exec"), vars(module))
        if not callable(function := getattr(module, "shot", None)):
            raise VitriolError(f"{path} defines no shot. Add `def shot(take, ...)`, which returns a Delivery.")
        description = inspect.getdoc(module) or inspect.getdoc(function) or ""
        if is_scene(file):
            yield SceneShot(
                file.stem, description, function, file=file.absolute(), scene_wide=module.PARAMETERS,
                tag_parameter=module.tag_parameter,
            )  # fmt: skip
        else:
            name = path.parent.name if path.stem == "shot" and path.parent.name else path.stem
            name = name.removeprefix("_") if path.parent == RECIPES else name
            yield Shot(name, description, function, tuple(spaces), None if path.parent == RECIPES else path.parent)


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    before, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    # Python trusts bytecode by size and whole seconds, which would miss a quick edit of one digit.
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - before:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if file and Path(file).is_relative_to(folder) and is_user_file(file) and not name.startswith("vitriol"):
                del sys.modules[name]
