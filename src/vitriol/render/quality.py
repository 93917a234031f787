"""How much work each quality spends on a picture."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quality:
    """Counts of samples and rays."""

    samples: int  # In every pixel.
    edge_samples: int  # More, in a pixel that differs from its neighbours by over `contrast`.
    contrast: float
    crossings: int  # The surfaces of liquid that a ray may meet.
    probe_spacing: int  # In pixels.
    lamp_rays: int  # From each probe to each light.
    sky_rays: int
    smoothing: tuple[tuple[int, bool], ...]  # For each pass: its step in probes, and whether it spares the shadows.


QUALITIES = {
    "draft": Quality(1, 4, 0.08, 6, 2, 2, 3, ((1, False), (1, False), (2, True))),
    "final": Quality(4, 12, 0.03, 10, 1, 3, 5, ((1, False), (1, False), (2, False), (4, True))),
}
