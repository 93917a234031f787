import numpy as np
import pytest

from vitriol.core.field import Field
from vitriol.geometry.solids import components

CELL, CENTRES, RADII = 0.02, np.array([[0, 0, 0], [0.33, 0, 0], [1.5, 0.2, 0]]), np.array([0.2, 0.08, 0.1])


def balls(*chosen):
    def distance(points):
        return np.min([np.linalg.norm(points - CENTRES[n], axis=1) - RADII[n] for n in chosen], 0)

    return components.with_interior(Field.of_distance(distance, np.array([[-0.3] * 3, [1.7] * 3]), CELL, 4 * CELL))


@pytest.mark.parametrize("chosen", [[], 2, [1, 3]])
def test_runs_give_the_samples_of_some_labels(chosen):
    labels = np.append(0, np.random.default_rng(0).integers(4, size=200).repeat(np.arange(200) % 5))
    runs = components.LabelRuns(labels)
    assert runs.sizes[1:].tolist() == np.bincount(labels)[1:].tolist()
    assert labels[runs.examples[1:]].tolist() == [1, 2, 3]
    assert runs.samples(chosen).tolist() == np.flatnonzero(np.isin(labels, chosen)).tolist()
    assert runs.flags(chosen).tolist() == np.isin(labels, chosen).tolist()


def test_removing_a_component_leaves_the_distance_to_the_others():
    field = balls(0, 1, 2)
    left = components.remove(field, components.label(field) == 2)
    assert np.abs(left.values - balls(0, 2).on(field.tiles).values).max() < CELL
    far = np.append(np.ones(1024, bool), np.linalg.norm(field.positions() - CENTRES[1], axis=1) > 0.3)
    assert (left.values[far] == field.values[far]).all()
