"""What a draft frame of each recipe's preview costs."""

from collections.abc import Iterator, Sequence

from measuring import vitriol


def drawing(shots: Sequence[str] = ("acid", "melt", "fire", "splash"), frames: int = 48) -> Iterator[tuple[str, str]]:
    for shot in shots:
        vitriol(shot, "--workers=1", "--frames=2")  # Compiles the kernels.
        seconds = vitriol(shot, "--workers=1", f"--frames={frames}").report["preview"]["seconds"]
        yield f"`{shot}`: the preview of its first {frames} frames, with the movie", f"{seconds / frames:.2f} s a frame"
