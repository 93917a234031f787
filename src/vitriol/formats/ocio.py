"""Colour spaces, displays and views, from an OpenColorIO config. Vitriol's own colours are linear Rec. 709."""

import functools
import warnings
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError, VitriolWarning, unknown
from vitriol.core.paths import user_path
from vitriol.formats.primaries import LinearSpace

BUILT_IN = "ocio://studio-config-latest"
_REC_709 = ("lin_rec709_scene", "lin_rec709", "lin_srgb", "Linear Rec.709 (sRGB)", "Utility - Linear - sRGB")
_PROBES = np.array([[0.01, 0.02, 0.04], [0.5, 0.2, 0.1], [3.0, 9.0, 6.0]], np.float32)


class ColorTransform:
    """A conversion of (..., 3) colours by some OpenColorIO processors in turn. Its `stamp` differs when it does."""

    def __init__(self, *processors: Any) -> None:
        self._steps = [each.getDefaultCPUProcessor() for each in processors]
        self.stamp = "".join(each.getCacheID() for each in processors)

    def __call__(self, colours: np.ndarray) -> np.ndarray:
        result = np.array(colours, np.float32, order="C")
        for step in self._steps:
            step.applyRGB(result)
        return result


class ColorConfig:
    """The config in a file, or a built-in one, whose `source` starts with ocio://."""

    def __init__(self, source: str) -> None:
        import PyOpenColorIO as ocio

        self._ocio, self._source = ocio, source
        try:
            self._config = ocio.Config.CreateFromFile(source if source.startswith("ocio:") else str(user_path(source)))
        except (ocio.Exception, ocio.ExceptionMissingFile, TypeError) as error:
            raise self._fault("cannot be read", error) from None

    def linear_space(self, name: str) -> LinearSpace:
        """Return a space, or a role's, that is a matrix away from Rec. 709."""
        space = self._space(name)
        convert = ColorTransform(self._with_rec709(space.getName(), inward=False))
        matrix = convert(np.eye(3)).T
        if space.isData() or not np.allclose(convert(_PROBES), _PROBES @ matrix.T, rtol=2e-3, atol=1e-4):
            raise VitriolError(
                f"The colour space '{space.getName()}' is not linear, so layers would not add up in it. "
                "Give --colorspace a linear one, such as ACEScg."
            )
        return LinearSpace.of(space.getName(), matrix)

    def decoding(self, name: str) -> ColorTransform:
        """Return the transform from a colour space to linear Rec. 709."""
        return ColorTransform(self._with_rec709(self._space(name).getName(), inward=True))

    def viewing(self, display: str | None, view: str | None) -> tuple[str, str, ColorTransform]:
        """Return a display and a view, by default the config's, and their transform from linear Rec. 709."""
        config, displays = self._config, list(self._config.getDisplaysAll())
        if (display := display or config.getDefaultDisplay()) not in displays:
            raise unknown("display", display, displays)
        kinds = self._ocio.VIEW_SHARED, self._ocio.VIEW_DISPLAY_DEFINED
        views = [name for kind in kinds for name in config.getViews(kind, display)]
        if (view := view or config.getDefaultView(display)) not in views:
            raise unknown(f"view of '{display}':", view, views)
        working = self._space("scene_linear").getName()
        try:
            shown = config.getProcessor(working, display, view, self._ocio.TRANSFORM_DIR_FORWARD)
        except (self._ocio.Exception, self._ocio.ExceptionMissingFile) as error:
            raise self._fault(f"cannot make the view '{view}'", error) from None
        return display, view, ColorTransform(self._with_rec709(working, inward=False), shown)

    def _space(self, name: str) -> Any:
        if (space := self._config.getColorSpace(name)) is None:
            raise unknown(f"colour space in {self._source}:", name, self._config.getColorSpaceNames())
        return space

    def _with_rec709(self, name: str, inward: bool) -> Any:
        """Return the processor from linear Rec. 709 to a space, or back. A config need not have Rec. 709 itself."""
        ocio, config = self._ocio, self._config
        try:
            if self._rec709 is not None:
                return config.getProcessor(*((name, self._rec709) if inward else (self._rec709, name)))
            if inward:
                return ocio.Config.GetProcessorToBuiltinColorSpace(config, name, "lin_rec709")
            return ocio.Config.GetProcessorFromBuiltinColorSpace("lin_rec709", config, name)
        except (ocio.Exception, ocio.ExceptionMissingFile) as error:
            raise self._fault(f"cannot convert between linear Rec. 709 and '{name}'", error) from None

    @functools.cached_property
    def _rec709(self) -> str | None:
        """The space that is linear Rec. 709, or None if OpenColorIO finds its own way there."""
        if own := next((each for each in _REC_709 if self._config.getColorSpace(each) is not None), None):
            return own
        working = self._space("scene_linear").getName()
        try:
            self._ocio.Config.GetProcessorToBuiltinColorSpace(self._config, working, "lin_rec709")
        except (self._ocio.Exception, self._ocio.ExceptionMissingFile):  # Older configs, such as Nuke's, state none.
            message = f"The OpenColorIO config {self._source} states no primaries, so '{working}' is taken as Rec. 709."
            warnings.warn(f"{message} If it is not, give the config the role aces_interchange.", VitriolWarning, 2)
            return working
        return None

    def _fault(self, what: str, error: Exception) -> VitriolError:
        reason = " ".join(str(error).split()).rstrip(".")[:300]
        return VitriolError(f"The OpenColorIO config {self._source} {what} ({reason}). Check --ocio, or else $OCIO.")
