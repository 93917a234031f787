"""The effects that a scene's tags ask for. `--set PRIM.TAG=VALUE` reaches any tag."""

from vitriol.effects.tags.scene_shot import PARAMETERS, shot
from vitriol.effects.tags.values import tag_parameter

__all__ = ["PARAMETERS", "shot", "tag_parameter"]
