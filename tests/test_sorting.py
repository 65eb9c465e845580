import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scanseg.sorting import rising_order


@given(st.integers(0, 3000), st.integers(0, 2**63 - 1), st.sampled_from([np.int32, np.int64]))
def test_the_order_is_numpys_stable_one(count, varying_bits, dtype):
    most = np.iinfo(dtype).max
    keys = np.random.default_rng(count).integers(0, most, count, dtype, endpoint=True) & dtype(varying_bits & most)
    assert np.array_equal(rising_order(keys), np.argsort(keys, kind="stable"))
