"""Results change only on purpose. `tests/fixtures/seeded_fits.py` says how to record new ones."""

import numpy as np
import pytest

from tests.fixtures import seeded_fits

pytestmark = [pytest.mark.tensorflow, pytest.mark.slow]
# Processors round differently, and a few steps of Adam magnify that.
TOLERANCE = 5e-3


def cases():
    for name in seeded_fits.FITS:
        yield pytest.param(name, marks=[pytest.mark.pretrained] if "text" in name else [])


@pytest.mark.usefixtures("exact_vectors")
@pytest.mark.parametrize("name", list(cases()))
def test_a_seeded_fit_gives_the_recorded_outputs(name):
    found = seeded_fits.FITS[name]()
    expected = seeded_fits.recorded(name)
    assert list(found) == list(expected)
    for output, values in found.items():
        np.testing.assert_allclose(values, expected[output], TOLERANCE, TOLERANCE, err_msg=output)
