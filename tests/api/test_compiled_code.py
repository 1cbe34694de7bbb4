"""Compiled code is shared between tables, and a process keeps only so much of it."""

import functools
import gc
import weakref

import jax
import numpy as np
import pytest

import betjax as bj
from betjax.data.block import Block
from betjax.monitoring import engine


def test_no_length_batch_size_or_nearby_width_compiles_again(rng):
    bj.two_sample_test(*rng.normal(size=(2, 5, 3))).explain()
    compiled = []
    jax.monitoring.register_event_duration_secs_listener(listen := lambda event, *_, **__: compiled.append(event))
    monitor = bj.Monitor(seed=9, alpha=0.1)
    for rows, width in ((1, 2), (33, 5), (64, 7), (1500, 8)):
        bj.two_sample_test(*rng.normal(size=(2, rows, width)), seed=rows).explain()
        monitor.update(*rng.normal(size=(2, rows, 3)).astype(np.float32)).explain()
    jax.monitoring.unregister_event_duration_listener(listen)
    assert not compiled


def test_hundreds_of_widths_need_few_programs():
    padded = {width: engine.Program.shared(bj.columnwise(), width, False).width for width in range(1, 301)}
    assert len(set(padded.values())) <= 16
    assert all(width <= wider <= max(8, 2 * width) for width, wider in padded.items())


def test_a_long_table_is_hardly_padded():
    assert engine.Program.shared(bj.columnwise(), 10, False, rounds=100_000).width == 10


def test_padding_leaves_the_wealth_alone(rng):
    block = Block.of_pairs(rng.normal([[[0]], [[0.3]]], size=(2, 300, 8)).astype(np.float32))
    snug, padded = (engine.Engine.start(engine.Program.shared(bj.auto(), width, False), 0) for width in (8, 16))
    np.testing.assert_allclose(padded.feed(block)[1], snug.feed(block)[1], atol=1e-3)


def test_code_that_is_no_longer_kept_is_freed(monkeypatch):
    monkeypatch.setattr(engine, "_jitted", functools.lru_cache(1)(engine._jitted.__wrapped__))
    first, second = (engine.Program(bj.bounded_mean(0, 1), (width,), width, False) for width in (1, 2))
    first.start(0)
    function = weakref.ref(first._compiled(engine._start).__wrapped__)
    second.start(0)
    gc.collect()
    assert function() is None


def test_a_competitor_at_its_capacity_says_so(rng):
    with pytest.raises(ValueError, match="reached its capacity"):
        bj.two_sample_test(*rng.normal(size=(2, 200, 1)), test=bj.competitors.nearest_neighbours(64))
