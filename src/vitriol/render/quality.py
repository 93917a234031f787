"""How much work each quality spends on a picture."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quality:
    """Counts of samples and rays."""

    samples: int  # In every pixel.
    edge_samples: int  # More, in a pixel that differs from its neighbours by over `contrast`.
    contrast: float
    crossings: int  # The surfaces of liquid that a ray may meet.
    faintest_reflection: float  # Liquid that reflects a smaller share shows only the sky and the lights.
    probe_spacing: int  # In pixels.
    lamp_rays: int  # From each probe to each light.
    sky_rays: int
    smoothing: tuple[tuple[int, bool], ...]  # For each pass: its step in probes, and whether it spares the shadows.


QUALITIES = {
    "draft": Quality(
        samples=1,
        edge_samples=4,
        contrast=0.11,
        crossings=4,
        faintest_reflection=0.05,
        probe_spacing=2,
        lamp_rays=2,
        sky_rays=2,
        smoothing=((1, False), (1, False), (2, True)),
    ),
    "final": Quality(
        samples=3,
        edge_samples=12,
        contrast=0.05,
        crossings=10,
        faintest_reflection=0.0,
        probe_spacing=2,
        lamp_rays=6,
        sky_rays=10,
        smoothing=((1, False), (1, False), (2, True)),
    ),
}
