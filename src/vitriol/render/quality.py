"""How much work each quality spends on a picture."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quality:
    """Counts of samples and rays."""

    # The columns, then the rows, of a pixel's samples on a grid that has one in each column and row.
    pattern: tuple[tuple[int, ...], tuple[int, ...]]
    samples: int  # How many every pixel takes. One that differs from its neighbours by over `contrast` takes all.
    contrast: float
    crossings: int  # The surfaces of liquid that a ray may meet.
    faintest_reflection: float  # Liquid that reflects a smaller share shows only the sky and the lights.
    lamp_rays: int  # From each probe to each light.
    sky_rays: int
    fire_halvings: int  # Two to this power is how many lights stand for fire.
    tolerance: float  # Scales the errors within which light and volumes are interpolated. At 0 all is measured.


QUALITIES = {
    "draft": Quality(
        pattern=((2, 3, 4, 0, 1), (2, 4, 1, 3, 0)),
        samples=1,
        contrast=0.11,
        crossings=4,
        faintest_reflection=0.05,
        lamp_rays=2,
        sky_rays=2,
        fire_halvings=3,
        tolerance=1.0,
    ),
    "final": Quality(
        # Annealed for the least error in coverage at any slope. A lattice is poor on edges that run along its rows.
        pattern=(
            (3, 8, 11, 0, 1, 2, 4, 5, 6, 7, 9, 10, 12, 13, 14),
            (6, 14, 1, 3, 9, 13, 0, 11, 7, 2, 5, 10, 8, 12, 4),
        ),
        samples=3,
        contrast=0.05,
        crossings=10,
        faintest_reflection=0.0,
        lamp_rays=10,
        sky_rays=10,
        fire_halvings=4,
        tolerance=0.5,
    ),
}
