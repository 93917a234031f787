"""Scenes of a user's, with bites taken out of them and no liquid to simulate."""

import itertools
from dataclasses import dataclass

import numpy as np
from eroding import carved
from pxr import Gf, Sdf, Usd, UsdGeom, UsdShade, UsdValidation
from toy_shots import quad

import vitriol as vt
from vitriol import effects as fx
from vitriol.effects.build import Build
from vitriol.effects.damage import Damage
from vitriol.effects.fire.burning import scorched_look
from vitriol.effects.framing import View
from vitriol.effects.scenes.colliders import voxelised
from vitriol.effects.setup import Setup
from vitriol.formats.subdivision import next_corners
from vitriol.shot.progress import Silence

BITE = 0.16


@dataclass(frozen=True)
class Bite:
    """Carve balls out of the set, from the second frame on."""

    spots: tuple
    radius: float

    def __call__(self, world, clock):
        if 1.01 * clock.dt < clock.time + clock.dt < 2.01 * clock.dt:
            carved(world["set"], self.spots, self.radius)


@vt.shot_pass
def splash():
    return lambda frame: {"acid": quad(frame, attributes={"velocity": np.tile(np.float32([1, 0, 0]), (4, 1))})}


def delivery(scene, build, **more):
    build.show("acid", build.add("splash", splash()), "acid", vt.LiquidMaterial())
    build.views.append(View(scene.bounds, scene.bounds, None, 1.0, None))
    return scene.deliver(build, **more)


def bitten(file, *spots, radius=BITE, taken=(), then=(), inert=(), **settings):
    """Return a shot in which everything in a file is wood, and is bitten at places at rest, in metres with Y up."""

    def shot(take):
        scene = fx.Scene.load(file, take, substances={"*": "wood"}, **settings)
        build = Build(taken=[part for path in taken for part in scene.find(path)])
        parts = [part for part in scene.parts if part not in build.taken and part.path not in inert]
        solid = voxelised(parts, 0.04, scene.bounds + np.array([[-1], [1]]))
        eaten = build.simulate("bite", Setup({"set": solid}, [Bite(spots, radius), *then]))
        build.damage.append(
            Damage(parts, eaten, "set", None, lambda part, own: scorched_look(part, own, 1.0, True, False))
        )
        return delivery(scene, build)

    return shot


def deliver(shot, out, frames=2, **options):
    """Run a shot, and return its scene.usda, which USD's validators must pass."""
    vt.run(shot, out=out, frames=frames, preview=False, workers=1, progress=Silence(), **options)
    return opened(out / "scene.usda")


def opened(file):
    stage = Usd.Stage.Open(str(file))
    stage.Reload()
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert not [error.GetMessage() for error in UsdValidation.ValidationContext(validators).Validate(stage)]
    return stage


def new_stage(file, metres=1.0, up="Y"):
    stage = Usd.Stage.CreateNew(str(file))
    UsdGeom.SetStageMetersPerUnit(stage, metres)
    UsdGeom.SetStageUpAxis(stage, up)
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/World").GetPrim())
    return stage


def box_quads(n=5):
    """Return the points and quads of a closed box from -0.5 to 0.5, with n by n on each side."""
    steps, quads = np.linspace(-0.5, 0.5, n + 1), []
    for axis, side, i, j in np.ndindex(3, 2, n, n):
        ring = [(side - 0.5, steps[i + a], steps[j + b]) for a, b in ((0, 0), (1, 0), (1, 1), (0, 1))]
        quads.append(np.roll(ring[:: 1 if side else -1], axis, 1))
    points, indices = np.unique(np.reshape(quads, (-1, 3)), axis=0, return_inverse=True)
    return points, indices.reshape(-1, 4)


def add_box(stage, path, n=5, scale=1.0, at=None, left_handed=False):
    points, quads = box_quads(n)
    mesh = UsdGeom.Mesh.Define(stage, path)
    mesh.CreatePointsAttr((scale * points).tolist())
    mesh.CreateFaceVertexCountsAttr([4] * len(quads))
    mesh.CreateFaceVertexIndicesAttr(quads[:, :: -1 if left_handed else 1].ravel().tolist())
    mesh.CreateSubdivisionSchemeAttr("none")
    if left_handed:
        mesh.CreateOrientationAttr("leftHanded")
    if at is not None:
        mesh.AddTranslateOp().Set(at)
    return mesh


def paint(target, name, colour):
    """Bind a prim to a material of one colour."""
    prim = target.GetPrim()
    material = UsdShade.Material.Define(prim.GetStage(), f"/World/looks/{name}")
    shader = UsdShade.Shader.Define(prim.GetStage(), f"/World/looks/{name}/surface")
    shader.CreateIdAttr("UsdPreviewSurface")
    shader.CreateInput("diffuseColor", Sdf.ValueTypeNames.Color3f).Set(Gf.Vec3f(*colour))
    material.CreateSurfaceOutput().ConnectToSource(shader.CreateOutput("surface", Sdf.ValueTypeNames.Token))
    UsdShade.MaterialBindingAPI.Apply(prim).Bind(material)


def material_of(prim):
    return UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0].GetPrim().GetName()


class Shape:
    """A mesh prim at a time code, whose topology and primvars USD must find sound."""

    def __init__(self, stage, path, code):
        self.prim, self.code = stage.GetPrimAtPath(path), code
        self.points, self.counts, self.indices = map(self.get, ("points", "faceVertexCounts", "faceVertexIndices"))
        assert self.prim.GetTypeName() == "Mesh"
        assert UsdGeom.Mesh.ValidateTopology(self.indices.tolist(), self.counts.tolist(), len(self.points))[0]
        lengths = {"uniform": len(self.counts), "faceVarying": len(self.indices), "constant": 1}
        for primvar in UsdGeom.PrimvarsAPI(self.prim).GetPrimvarsWithAuthoredValues():
            wanted = lengths.get(primvar.GetInterpolation(), len(self.points)) * primvar.GetElementSize()
            assert len(primvar.ComputeFlattened(code)) == wanted, primvar.GetName()
        self.matrix = np.array(UsdGeom.Xformable(self.prim).ComputeLocalToWorldTransform(code)).T
        self.world = self.points.reshape(-1, 3) @ self.matrix[:3, :3].T + self.matrix[:3, 3]
        self.faces = np.split(self.indices, np.cumsum(self.counts)[:-1]) if len(self.counts) else []

    def get(self, name):
        return np.array(self.prim.GetAttribute(name).Get(self.code))

    def primvar(self, name):
        return np.array(UsdGeom.PrimvarsAPI(self.prim).GetPrimvar(name).ComputeFlattened(self.code))

    def subset(self, name):
        return np.array(UsdGeom.Subset(self.prim.GetChild(name)).GetIndicesAttr().Get(self.code), int)

    @property
    def polygons(self):
        return {self.points[face].tobytes() for face in self.faces}

    @property
    def centres(self):
        return np.array([self.points[face].mean(0) for face in self.faces])

    @property
    def is_closed(self):
        edges = np.stack([self.indices, self.indices[next_corners(self.counts)]], 1).tolist()
        return sorted(edges) == sorted(edge[::-1] for edge in edges)

    @property
    def volume(self):
        """In its own space, by its winding."""
        fans = [self.points[[face[0], *pair]] for face in self.faces for pair in itertools.pairwise(face[1:])]
        return np.linalg.det(np.array(fans, float)).sum() / 6
