"""A panel's bets one by one, against the panel's own wealth."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import betjax as bj


@pytest.mark.parametrize("ratio", [1, 3])
def test_the_strands_mix_to_the_panels_wealth(ratio):
    experts = (
        bj.experts.EachColumn("level", 1, bj.experts.columns.level),
        bj.experts.AllColumns(3, bj.experts.columns.spread),
    )
    panel = bj.Panel(experts, (0.9, 0.2), (1, 2), reserve=1e-9)
    rows = np.random.default_rng(0).normal(size=(32 + 32 * ratio, 2)).astype(np.float32)
    rounds = bj.Rounds.of(rows[32:], rows[:32] + 1)
    state, (gains, shares, info) = jax.jit(bj.Panel.strands)(panel, panel.init(jax.random.key(0), rows[0]), rounds, 0.0)
    assert state.seen == 32
    assert not info.fault.any()
    assert_allclose(shares.sum(axis=1), 1, rtol=1e-5)
    wealth = np.cumprod(1 + gains, axis=0)
    factors = (shares * wealth).sum(axis=1) / (shares * wealth / (1 + gains)).sum(axis=1)
    assert_allclose(np.log(factors).cumsum(), bj.run(panel, rounds).log_wealth, atol=1e-4)
