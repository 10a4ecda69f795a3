import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stranse_jax.graph.keys import among, distinct

ID = st.sampled_from([0, 1, 2**16, 99_999, 10**8, 2**31 - 1])
TRIPLES = st.lists(st.tuples(ID, ID, ID), max_size=30)


def array(rows):
    return np.array(rows, np.int32).reshape(-1, 3)


@settings(derandomize=True, deadline=None, database=None)
@given(TRIPLES, TRIPLES)
def test_set_operations_hold_for_any_ids(rows, others):
    others += rows[::2]
    expected = sorted(set(rows), key=lambda row: (row[1], row[0], row[2]))
    assert list(map(tuple, distinct(array(rows)).tolist())) == expected
    assert among(array(rows), array(others)).tolist() == [row in others for row in rows]
