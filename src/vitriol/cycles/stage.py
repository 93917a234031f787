"""What Blender is told about a delivered stage: all that its USD import leaves out."""

import dataclasses
import math
import warnings
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.camera import ASPECT, SHUTTER
from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.cycles.shaders import FIRELIGHT, DeliveredPrim, firelight_shader, glows_of, shader_of, sky_shader
from vitriol.cycles.signals import RESERVED, own_name
from vitriol.formats.usd_modules import Sdf, Tf, Usd, UsdGeom, UsdLux, UsdShade
from vitriol.formats.usd_out.clips import files_shown
from vitriol.formats.usd_out.materials import element_kind
from vitriol.formats.usd_out.names import ROOT, identifiers
from vitriol.formats.usd_paths import real_path, usd_path
from vitriol.shading.lights import fade_distance, is_furnished
from vitriol.shading.materials import BaseMaterial, VolumeMaterial, material_for
from vitriol.shading.point_material import PointMaterial
from vitriol.shading.signals import varies
from vitriol.shading.texture import MAPS, UDIM
from vitriol.shot.output.frame_layers import STILL, frame_file
from vitriol.shot.output.names import STAGE
from vitriol.shot.output.set_roles import IN_PLACE, MARKS, SetRole, set_roles, user_paths
from vitriol.shot.output.stamps import stamp_of
from vitriol.shot.reading import Run, camera_of


class DeliveredStage:
    """The USD files of a finished run, for a scene in which one of Blender's units is `unit` metres.

    times: the seconds on each frame, by its number.
    """

    def __init__(self, run: Run, unit: float = 1.0) -> None:
        self._run, self.file, self._unit = run, run.out / STAGE, unit
        self.numbers = [run.take.number(frame) for frame in range(1, len(run) + 1)]
        if self.numbers[0] < 0:
            raise VitriolError("Blender has no frames below 0. Run the shot again with --start 0 or more.")
        self.times = {number: frame * run.take.frame_duration for frame, number in enumerate(self.numbers, 1)}
        self._paths: dict[str, str] = run.report["delivery"]["prims"]
        self._in_place = IN_PLACE * camera_of(run).distance
        _check_present([self.file, run.out / STILL, *(run.out / frame_file(number) for number in self.numbers)])
        try:
            self._stage = Usd.Stage.Open(usd_path(self.file))
            self._stage.Reload()
        except Tf.ErrorException:
            raise VitriolError(f"{self.file} cannot be read. Run the shot again.") from None

    def files(self, number: int) -> list[Path]:
        """Return every file that a frame's picture depends on. Its neighbours give the motion of transforms."""
        found = {Path(real_path(layer.realPath)) for layer in self._stage.GetLayerStack(includeSessionLayers=False)}
        found |= {
            self._run.out / name for name in files_shown(self._stage.GetRootLayer(), range(number - 1, number + 2))
        }
        for prim in self._stage.Traverse():
            for name in ("filePath", "inputs:file", "inputs:texture:file"):
                if isinstance(asset := prim.GetAttribute(name).Get(number), Sdf.AssetPath) and asset.path:
                    file = Path(real_path(asset.resolvedPath) or self._run.out / asset.path.removeprefix("../"))
                    tiles = UDIM in file.name and list(file.parent.glob(file.name.replace(UDIM, "1???")))
                    found.update(tiles or [file])
        _check_present(found)
        return sorted(found)

    def describe(self, aspect: float = ASPECT, set_as: str | None = None, cg: Sequence[str] = ()) -> dict[str, Any]:
        """Return JSON data: "shaders" and the "world", and settings for the "prims" and "suns" by their paths.

        aspect: the shape of the picture whose width the camera's gate fills.
        """
        run, (shaders, prims) = self._run, self.shade(set_as, cg)
        suns = {
            str(prim.GetPath()): {
                "strength": sun.GetIntensityAttr().Get(),
                "angle": math.radians(sun.GetAngleAttr().Get()),
            }
            for prim in self._stage.Traverse()
            if (sun := UsdLux.DistantLight(prim))
        }
        lamps = [prim for prim in self._stage.Traverse() if prim.HasAPI(UsdLux.LightAPI) and not UsdLux.DomeLight(prim)]
        groups = {str(prim.GetPath()): str(n) for n, prim in enumerate(lamps, 1)}
        dome = self._stage.GetPrimAtPath(f"{ROOT}/lights/sky").GetAttribute("inputs:texture:file").Get()
        world = sky_shader(run.delivery.sky, dome.path if dome else None)
        camera = {"camera": f"{ROOT}/camera", "lens": [[number, self._lens(number, aspect)] for number in self.numbers]}
        return {
            "shaders": shaders,
            "prims": prims,
            "suns": suns,
            "lamps": groups,
            "lights": [*groups.values(), "sky", "emission", "flame"],
            "world": world,
            "firelight": firelight_shader(),
            "in_place": self._in_place,
            **camera,
        }

    def shade(
        self, set_as: str | None = None, cg: Sequence[str] = (), left_out: Container[str] = ()
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the nodes of each shader, and the settings of each prim, but for the elements that are `left_out`."""
        run, shaders, prims = self._run, dict[Any, Any](), {}
        roles, labels = set_roles(run.delivery, self._paths, cg), _MatteNames(run, self._paths)
        intact = self._in_place, MARKS if set_as == "holdout" else ()
        for name, group in self._elements(left_out):
            delivered, role = self._describe_prim(name, group), roles.get(name, SetRole.EFFECT)
            if role == SetRole.DAMAGED and (name in run.unstored or delivered.kind != "Mesh"):
                role = SetRole.ANIMATED if delivered.kind == "Mesh" else SetRole.EFFECT
            is_free = role == SetRole.DAMAGED and delivered.primvars.get("rest") != 3
            if set_as and role == SetRole.DAMAGED and not is_free:
                delivered = dataclasses.replace(delivered, intact=intact)
            owner = name if name in self._paths else name.rpartition("/")[0]
            material, shader = material_for(name, element_kind(delivered.kind), run.delivery.materials.get(name)), None
            if name in run.unstored:
                message = f"The material of '{name}' has a signal of your own, so Cycles uses its values at the points."
                warnings.warn(message, VitriolWarning, 2)
            else:
                nodes = shader_of(material, delivered, self.times)
                shader = next((other for other, same in shaders.items() if same == nodes), name)
                shaders[shader] = nodes
            copies = [[old, own_name(old), delivered.primvars[old]] for old in RESERVED if old in delivered.primvars]
            read = {node["settings"].get("attribute_name") for node in shaders.get(shader, ())}
            shared = _settings_of(material, delivered) | {
                "shader": shader,
                "role": "free" if is_free else role.value,
                "names": labels.of(name, owner, group[0]),
                "hidden": name in run.delivery.hidden or owner in run.delivery.hidden,
                "copies": [each for each in copies if each[1] in read],
            }
            for prim in group:
                own = {"has_velocities": _is_authored(prim, "velocities"), "sequence": self._sequence(prim)}
                prims[str(prim.GetPath())] = shared | own
        return shaders, prims

    def shutter(self) -> float:
        """Return how many frames the camera's shutter is open.

        Cycles centres that on the frame. Otherwise Blender would read between frames, and blend unrelated points.
        """
        camera = self._stage.GetPrimAtPath(f"{ROOT}/camera")
        ends = [camera.GetAttribute(name) for name in ("shutter:open", "shutter:close")]
        opens, closes = [end.Get(self.numbers[0]) for end in ends] if any(e.IsAuthored() for e in ends) else SHUTTER
        return max(closes - opens, 0.0)

    def projection(self, number: int, aspect: float, height: int) -> np.ndarray:
        """Return the 3×4 from the world to pixels from a picture's middle, with y upward, times their depth."""
        lens, camera = self._lens(number, aspect), UsdGeom.Xformable(self._stage.GetPrimAtPath(f"{ROOT}/camera"))
        zoom = lens["lens"] / lens["sensor_height"]
        inside = [[zoom, 0, lens["shift_x"]], [0, zoom, lens["shift_y"]], [0, 0, -1 / height]]
        return height * np.array(inside) @ np.linalg.inv(np.array(camera.ComputeLocalToWorldTransform(number)).T)[:3]

    def _lens(self, number: int, aspect: float) -> dict[str, float]:
        """Return the settings of Blender's camera on a frame."""
        lens = UsdGeom.Camera(self._stage.GetPrimAtPath(f"{ROOT}/camera")).GetCamera(number)
        height = lens.horizontalAperture / aspect
        shifts = {"shift_x": lens.horizontalApertureOffset / height, "shift_y": lens.verticalApertureOffset / height}
        return {"lens": 100 * lens.focalLength, "sensor_height": 100 * height, **shifts}  # From tenths of a metre.

    def _elements(self, left_out: Container[str]) -> Iterator[tuple[str, list[Any]]]:
        """Yield each element's name and its prims. A part of a library has one for each of its frames."""
        for name, path in self._paths.items():
            if name in left_out or not (prim := self._stage.GetPrimAtPath(path)):
                continue
            if prim.GetTypeName() != "PointInstancer":
                yield name, [prim]
                continue
            leaves = [leaf for frame in prim.GetChild("prototypes").GetChildren() for leaf in frame.GetChildren()]
            known = [key[len(name) + 1 :] for key in self._run.delivery.materials if key.startswith(f"{name}/")]
            parts = dict(zip(identifiers(known), known, strict=True))
            for leaf in sorted({each.GetName() for each in leaves}):
                yield f"{name}/{parts.get(leaf, leaf)}", [each for each in leaves if each.GetName() == leaf]

    def _describe_prim(self, name: str, group: list[Any]) -> DeliveredPrim:
        prim, primvars = group[0], dict[str, int]()
        if prim.GetTypeName() == "Volume":
            grids = (grid.GetAttribute("fieldName").Get() for each in group for grid in each.GetChildren())
            return DeliveredPrim(name, "Volume", dict.fromkeys(grids, 1))
        for each in group:
            for primvar in UsdGeom.PrimvarsAPI(each).GetAuthoredPrimvars():
                primvars[primvar.GetPrimvarName()] = 3 if "3" in str(primvar.GetTypeName()) else 1
        primvars |= {"velocity": 3} if _is_authored(prim, "velocities") else {}
        bound = UsdShade.MaterialBindingAPI(prim).GetDirectBinding().GetMaterial()
        images = {part: bound.GetPrim().GetChild(node) for part, node in MAPS.items() if bound}
        textures = {part: image.GetAttribute("inputs:file").Get().path for part, image in images.items() if image}
        return DeliveredPrim(name, prim.GetTypeName(), primvars, textures, self._fade(name), unit=self._unit)

    def _fade(self, name: str) -> tuple[tuple[float, ...], float, float] | None:
        """Return `DeliveredPrim.fade` for a still, level sheet that reaches past the camera."""
        mesh, camera = self._run.delivery.still.get(name), self._run.delivery.camera
        if mesh is None or camera is None or not len(mesh.points):
            return None
        camera = camera.at(0.0)
        metres = math.dist(camera.position, camera.target)
        reach = fade_distance((mesh.bounds - camera.target) / metres)
        boxes = (each.bounds for each in self._run.delivery.still.values())
        if not reach or is_furnished(reach, (np.array(list(boxes)) - camera.target) / metres):
            return None
        return tuple(np.asarray(camera.target, float).tolist()), metres, reach

    def _sequence(self, prim: Any) -> dict[str, Any] | None:
        """Return the first file and the frames of a volume that has a file for each."""
        files: dict[int, str] = {}
        for grid in prim.GetChildren() if prim.GetTypeName() == "Volume" else ():
            if (path := grid.GetAttribute("filePath")).GetNumTimeSamples():
                files |= {number: Path(asset.path).name for number in self.numbers if (asset := path.Get(number)).path}
        return {"file": f"volumes/{files[min(files)]}", "first": min(files), "last": max(files)} if files else None


class _MatteNames:
    """Elements' names in Cryptomatte: the user's, or else the shot's, where equal materials share the first's."""

    def __init__(self, run: Run, paths: Mapping[str, str]) -> None:
        self._paths, self._materials = {**paths, **user_paths(run.delivery)}, run.delivery.materials
        self._bound = run.delivery.scene.materials if run.delivery.scene else {}
        distinct = {id(each): each for each in self._materials.values()}
        self._stamps, self._firsts = {key: stamp_of(each) for key, each in distinct.items()}, dict[str, str]()

    def of(self, name: str, owner: str, prim: Any) -> dict[str, str]:
        """Return those of an element, or of a part of the library `owner`."""
        material = str(UsdShade.MaterialBindingAPI(prim).GetDirectBinding().GetMaterialPath())
        if name in self._bound:
            material = self._bound[name]
        elif name in self._materials:
            material = self._firsts.setdefault(self._stamps[id(self._materials[name])], material)
        return {
            "CryptoObject": self._paths[owner] + name[len(owner) :],
            "CryptoMaterial": material or f"{ROOT}/materials/default",
        }


def _settings_of(material: BaseMaterial, prim: DeliveredPrim) -> dict[str, Any]:
    """Return what Blender needs of a material beside its nodes. Films and faint points have no depth of their own."""
    settings: dict[str, Any] = {"is_clear": material.kind == "liquid", "is_faint": material.kind == "film"}
    settings["streak"] = None
    if isinstance(material, PointMaterial):
        emission: Any = material.emission
        is_faint = material.opacity < 0.5 and not (varies(emission) or np.any(emission))
        settings |= {"is_faint": bool(is_faint), "streak": material.shutter}
    elif isinstance(material, VolumeMaterial):
        settings |= {"glows": glows_of(material, prim), "light": material.light / FIRELIGHT}
        settings["soot"] = material.density * ("density" in prim.primvars)
    return settings


def _is_authored(prim: Any, name: str) -> bool:
    return bool((attribute := prim.GetAttribute(name)) and attribute.IsAuthored())


def _check_present(files: Any) -> None:
    for file in files:
        if not file.is_file():
            raise VitriolError(f"{file} is missing. Run the shot again, which restores it from the cache.")
