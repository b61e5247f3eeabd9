from itertools import compress, product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from modelsieve.stats.search.discoveries import established


@given(st.lists(st.sampled_from([0.1, 0.5, 0.6, 0.9, 0.96, 1]), max_size=7), st.floats(0.01, 0.5))
def test_established_is_the_longest_list_that_a_threshold_gives_within_the_rate(chances, fdr):
    def allowed(flags):
        inside, outside = list(compress(chances, flags)), compress(chances, np.logical_not(flags))
        least = min(inside, default=2)
        return max([0.5, *outside]) < least and sum(1 - p - fdr for p in inside) <= 1e-12

    longest = max(filter(allowed, product([False, True], repeat=len(chances))), key=sum)
    assert established(np.array(chances, float), fdr).tolist() == list(longest)
