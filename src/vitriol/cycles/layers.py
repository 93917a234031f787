"""Putting what Blender rendered of a frame together as one multi-layer OpenEXR file, in the form that Nuke reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from vitriol.core.tracks import transformed
from vitriol.formats.cryptomatte import id_of, layer_of, renamed
from vitriol.formats.primaries import LinearSpace
from vitriol.render.compositing import catch, holes_in, through_liquid

Render = Mapping[str, np.ndarray]  # Each of a render's images, as (height, width, 4).
Reader = Callable[[str], Render]
_NOWHERE = 1e9  # Blender's depth is greater where there is no surface.


def renders_for(set_as: str | None) -> list[str]:
    """Return the renders that a frame takes, as `inside/passes.py` names them."""
    return ["beauty", "depth", *(("set", "clean", "clean_depth") if set_as == "catcher" else ())]


@dataclass(frozen=True)
class FrameMotion:
    """A frame's `seconds`, and by -1, 0 and 1 frames from it the `projections`: 3×4, from the world to pixels."""

    seconds: float
    projections: Mapping[int, np.ndarray]


@dataclass(frozen=True)
class LayerPlan:
    """What every frame's file holds.

    lights: the names of the light groups. mattes: for each kind of Cryptomatte, the name of each of Blender's objects.
    liquids: those of the objects that are clear.
    """

    set_as: str | None
    lights: Sequence[str]
    mattes: Mapping[str, Mapping[str, str]]
    liquids: Sequence[str]
    space: LinearSpace

    def layers(self, read: Reader, motion: FrameMotion) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Return a frame's channels, and attributes for its header."""
        beauty, sharp = read("beauty"), read("depth")
        names = [*self.lights, *(["backdrop"] if self.set_as is None else [])]
        lights = {name: self.space.from_rec709(each) for name, each in _shared_out(beauty, names).items()}
        alpha, planes = _alpha(beauty), dict[str, tuple[np.ndarray, str]]()
        ranks = np.concatenate([beauty[f"ranks_{n}"] for n in range(3)], 2).reshape(*alpha.shape, -1, 2)
        if self.set_as == "catcher":
            (lit, glow), (clean, own_glow) = self._set(read("set")), self._set(read("clean"))
            own, clean = np.minimum(glow, own_glow * (1 - alpha[..., None])), clean + own_glow  # The set's own lamps.
            before = read("clean_depth")
            through = self._take_refraction(lights, _share(beauty, ranks, self.liquids), alpha, clean, before)
            alpha = alpha - through.max(2)
            holes = holes_in(_depth(sharp), _depth(before))
            caught = catch(lit + own + through * clean, glow - own, clean, 1 - alpha, holes)
            lights, alpha = lights | {"cast": caught.cast, "hole": caught.fill}, np.minimum(alpha + caught.hole, 1)
            planes |= {"shadow": (caught.shadow, "RGB"), "clean": (clean, "RGB"), "matte_hole": (caught.hole, "A")}
        planes |= {f"light_{name}": (light, "RGB") for name, light in lights.items()}
        planes["N"] = _y_up(beauty["normal"]), "XYZ"
        planes = {label: (_halved(image), letters) for label, (image, letters) in planes.items()}
        planes["depth"] = _depth(sharp), "Z"
        planes |= {
            name: (_rounded(_vectors(sharp, motion, step)), "uv") for name, step in (("backward", -1), ("forward", 1))
        }
        colour, alpha = _rounded(np.sum(list(lights.values()), 0)), _rounded(alpha)
        channels, header = dict(zip("RGB", np.moveaxis(colour, 2, 0), strict=True)) | {"A": alpha}, dict[str, str]()
        for label, (image, letters) in planes.items():
            channels |= {f"{label}.{letter}": np.atleast_3d(image)[..., n] for n, letter in enumerate(letters)}
        for kind, labels in self.mattes.items():
            more, facts = layer_of(kind, renamed(ranks, labels), set(labels.values()))
            channels, header = channels | more, header | facts
        return channels, header

    def _set(self, render: Render) -> list[np.ndarray]:
        """Return the light and the glow on a set. They are converted first, since a ratio holds only in one space."""
        return [self.space.from_rec709(np.maximum(render[name][..., :3], 0)) for name in ("lit", "glow")]

    @staticmethod
    def _take_refraction(
        lights: dict[str, np.ndarray], share: np.ndarray, alpha: np.ndarray, clean: np.ndarray, before: Render
    ) -> np.ndarray:
        """Return `through_liquid`, where liquid is a `share` of the effect. What it stands for leaves `lights`."""
        sources = [name for name in lights if name not in ("emission", "flame")]
        light = np.sum([lights[name] for name in sources], 0)
        through = through_liquid(light * share[..., None], clean, share * alpha, before["index"][..., 0] > 0)
        left = np.clip(1 - through * clean / np.maximum(light, 1e-20), 0, 1)
        lights |= {name: left * lights[name] for name in sources}
        return through


def _share(beauty: Render, ranks: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return the share of the alpha round each pixel that is some objects'."""
    ours = np.isin(np.ascontiguousarray(ranks[..., 0]).view(np.uint32), [id_of(name) for name in names])
    part, whole = (
        ndimage.gaussian_filter(each, 0.7) for each in ((ours * ranks[..., 1]).sum(2), beauty["alpha"][..., 0])
    )
    return np.clip(part / np.maximum(whole, 1e-6), 0, 1)


def _shared_out(beauty: Render, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Return the light groups, scaled to sum to the beauty, since each was denoised alone."""
    colour = np.maximum(beauty["colour"][..., :3], 0)
    rendered = {name: beauty[key][..., :3] for name in names if (key := f"light_{name}") in beauty}
    groups = {name: np.maximum(rendered.get(name, 0 * colour), 0) for name in names}
    groups["sky"] = groups["sky"] + np.float32(1e-20)  # It takes what no group accounts for.
    total = np.sum(list(groups.values()), 0)
    return {name: group / total * colour for name, group in groups.items()}


def _alpha(beauty: Render) -> np.ndarray:
    """Return the denoised alpha. It keeps within the samples round it, and solid edges outside volumes stay exact."""
    noisy, smooth = (beauty[name][..., 0].clip(0, 1) for name in ("alpha", "smooth_alpha"))
    solid = sum(beauty[f"ranks_{n}"][..., 1::2].sum(2) for n in range(3))
    near, far = ((ndimage.minimum_filter(noisy, size), ndimage.maximum_filter(noisy, size)) for size in (3, 9))
    of_surfaces = np.where((near[0] == 0) & (near[1] == 1), noisy, smooth.clip(*near))
    return np.where(ndimage.maximum_filter(np.abs(noisy - solid), 5) < 0.01, of_surfaces, smooth.clip(*far))


def _vectors(sharp: Render, motion: FrameMotion, step: int) -> np.ndarray:
    """Return the pixels by which surfaces move in `step` frames, with y upward.

    Cycles would pair points with unrelated ones of the next frame, so theirs come from their velocities.
    """
    vectors = sharp["vector"][..., :2].copy() if step < 0 else 0 - sharp["vector"][..., 2:]
    points = sharp["points"][..., 0] > 0.5
    places, velocities = (_y_up(sharp[name][points]) for name in ("position", "travel"))

    def pixels(frames: int) -> np.ndarray:
        projected = transformed(motion.projections[frames], places + frames * motion.seconds * velocities)
        return projected[:, :2] / np.maximum(projected[:, 2:], 1e-6)

    vectors[points] = pixels(step) - pixels(0)
    return vectors


def _y_up(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., [0, 2, 1]] * np.array([1, 1, -1], np.float32)


def _depth(sharp: Render) -> np.ndarray:
    return np.where(sharp["depth"][..., 0] < _NOWHERE, sharp["depth"][..., 0], np.float32(0))


def _rounded(image: np.ndarray) -> np.ndarray:
    """Return float32 with a half's precision, since the other bits are noise that does not compress."""
    return ((np.ascontiguousarray(image, np.float32).view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)


def _halved(image: np.ndarray) -> np.ndarray:
    return image.astype(np.float16) if np.abs(image).max() <= np.finfo(np.float16).max else image
