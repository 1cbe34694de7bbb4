"""What the design finds, with no bet placed: each kind of dependence, and nothing in rows that have none."""

import numpy as np
import pandas as pd
import pytest

import betjax as bj
from betjax.data.options import check_options
from betjax.data.tables import as_table
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.in_hand import designed
from experiments import traps
from experiments.traps import noise


def partition(x, y, paired=False, **options):
    comparison = Comparison.start(bj.auto(), check_options(0.05, 0, True, paired, **options))
    return designed(comparison, comparison.read((as_table(x, "x"), as_table(y, "y"))))[1]


def designs(draw, draw_y=None, runs=10, **options):
    rngs = map(np.random.default_rng, range(runs))
    return [partition(draw(rng), (draw_y or draw)(rng), **options).design for rng in rngs]


def by_label_then_value(rng):
    label = rng.integers(3, size=600)
    frame = pd.DataFrame(noise(rng, 600) + 2 * label[:, None], columns=list("abc"))
    return frame.assign(label=np.array(list("pqr"))[label]).sort_values(["label", "a"])


def by_uniform_value(rng):
    return np.sort(rng.random(600))[:, None] * 3 + noise(rng, 600) * [0, 0.5, 0.5]


SMALL_TABLE = noise(np.random.default_rng(0), 300)

INDEPENDENT = {
    "normal": lambda rng: noise(rng, 500),
    "Cauchy": lambda rng: rng.standard_cauchy((500, 3)),
    "rare events": lambda rng: rng.random((1000, 4)) < [0.002, 0.01, 0.05, 0.5],
    "counts": lambda rng: rng.poisson(20, (300, 2)),
    "mostly zero": lambda rng: noise(rng, 500) * (rng.random((500, 1)) < 0.1),
    "drawn from one small table": lambda rng: rng.choice(SMALL_TABLE, 1000),
    "sorted": traps.sorted_rows,
    "sorted by a label, then a value": by_label_then_value,
    "sorted by a uniform value": by_uniform_value,
}


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_are_left_alone(name):
    assert sum(found != bj.Design() for found in designs(INDEPENDENT[name], runs=20)) <= 1


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda rows: rows + 0.05 * traps.FIRST, id="a discrete column moves off its values"),
        pytest.param(lambda rows: rows * [10.01, 1, 1], id="new units"),
        pytest.param(lambda rows: np.where(rows > 1, 0.123, rows), id="an imputed value"),
        pytest.param(lambda rows: rows + (np.arange(600) < 200)[:, None], id="a part is shifted"),
        pytest.param(lambda rows: rows + 3 * (np.arange(600) % 3 == 0)[:, None], id="every third row is shifted"),
    ],
)
def test_a_difference_is_not_taken_for_dependence(change):
    def draw(rng):
        return (noise(rng, 600) @ [[1, 1, 0], [0, 1, 0], [0, 0, 1]]).round(1)

    found = designs(draw, lambda rng: change(draw(rng)))
    assert sum(own._replace(rounded={}) != bj.Design() for own in found) <= 1


SLOW = {
    "AR(0.9)": (traps.quick_series, {0, 1, 2}),
    "faint": (traps.faint, {0, 1, 2}),
    "volatility": (lambda rng: noise(rng) * np.exp(traps.slow_series(rng) / 2), {0, 1, 2}),
    "outages": (traps.outages, {0, 1, 2}),
    "labels": (traps.sticky_labels, {"state"}),
    "hosts": (lambda rng: noise(rng) + np.tile(noise(rng, 10), (200, 1)), {0, 1, 2}),
    "beside an independent column": (traps.beside_slow, {1, 2}),
    "beside a rising column": (traps.beside_growth, {1, 2}),
}


@pytest.mark.parametrize("name", SLOW)
def test_dependent_columns_are_set_apart_and_others_are_not(name):
    draw, expected = SLOW[name]
    assert sum(found.dependent.keys() == expected for found in designs(draw, runs=6)) >= 5


def test_dependence_between_columns_hides_one_of_them():
    assert all({0, 1} & found.dependent.keys() for found in designs(traps.drifting_correlation, runs=5))


def test_the_number_of_stretches_is_the_effective_sample_size():
    counts = [count for found in designs(traps.quick_series) for count in found.dependent.values()]
    assert np.median(counts) == pytest.approx(traps.ROWS * 0.1 / 1.9, rel=0.35)


def test_an_ignored_date_puts_shuffled_rows_back_in_order(rng):
    found = partition(traps.shuffled_series(rng), traps.shuffled_series(rng), ignore="at").design
    assert (found.dependent.keys(), found.time) == ({"a", "b", "c"}, "at")


@pytest.mark.parametrize("options", [{}, {"ignore": "user"}, {"unit": "user"}], ids=["compared", "ignored", "declared"])
@pytest.mark.parametrize("draw", [traps.users, traps.named_users])
def test_a_key_makes_units(rng, draw, options):
    x, y = draw(rng), draw(rng)
    found = partition(x, y, **options)
    assert found.sizes == (x["user"].nunique(), y["user"].nunique())
    assert found.design.withheld <= {"user"}
    for frame, rows, clusters in zip((x, y), found.plan(32, True, 0).units, found.clusters(0)[0], strict=True):
        assert sorted(frame["user"].iloc[rows]) == sorted(set(frame["user"]))
        assert (frame["user"].groupby(clusters).nunique() == 1).all()


def test_a_unit_in_both_samples_plays_for_one_and_keeps_all_its_rows(rng):
    x, y = (pd.DataFrame({"a": rng.normal(size=400), "user": 2**62 + np.arange(400) % 50}) for _ in "xy")
    found = partition(x, y, unit="user")
    assert (found.sizes, found.design.straddling) == ((25, 25), 50)
    x_rows, y_rows = found.plan(32, True, 0).units
    assert not set(x["user"].iloc[x_rows]) & set(y["user"].iloc[y_rows])
    assert found.rows is None


def test_duplicates_count_once_and_common_rows_do_not(rng):
    x, y = (np.vstack([traps.duplicated(rng), np.zeros((200, 3))]) for _ in "xy")
    found = partition(rng.permutation(x), rng.permutation(y))
    assert (found.design.copies, found.sizes) == (200, (1200, 1200))


@pytest.mark.parametrize("dropped", [0, 50])
@pytest.mark.parametrize("newer", [0, 1])
def test_a_snapshot_keeps_only_its_new_rows(rng, dropped, newer):
    rows = noise(rng, 1100)
    found = partition(*(rows[:1000], rows[dropped:])[:: 1 if newer else -1])
    assert found.sizes[1 - newer] == 1000
    assert (found.rows[newer] + dropped).tolist() == list(range(1000, 1100))


def test_common_rows_keep_their_share_among_a_snapshots_new_rows(rng):
    rows = noise(rng, 2200) * (rng.random((2200, 1)) < 0.5)
    kept = partition(rows[:2000], rows).samples[1]
    assert (kept.size, np.count_nonzero(kept.column(0))) == (200, np.count_nonzero(rows[2000:, 0]))


@pytest.mark.parametrize("sizes", [(1000, 1000), (1000, 1300)])
def test_rows_that_match_on_a_shared_grid_are_no_overlap(rng, sizes):
    x, y = (pd.DataFrame({"row": range(rows), "bought": rng.random(rows) < 0.05}) for rows in sizes)
    assert partition(x, y, ignore="row").sizes == sizes


def test_vouching_for_the_rows_turns_the_caution_off(rng):
    rows = traps.slow_series(rng)
    assert partition(rows, rows, independent=True).design == bj.Design()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda values: values.round(6), ("decimals", 6, 1, False)),
        (lambda values: np.array([float(f"{value:.4g}") for value in values]), ("digits", 4, 1, False)),
        (lambda values: values.astype(np.float32).astype(float), ("bytes", 4, 1, False)),
        (lambda values: (values * 7).round() * (1 / 7), ("digits", 12, 0, False)),
    ],
)
def test_numbers_are_compared_at_the_precision_that_both_have(rng, change, expected):
    x, y = rng.integers(1, 100, (2, 2000)) / 7
    found = partition(x, change(y))
    assert found.design == bj.Design(rounded={0: expected})
    assert set(found.samples[0].column(0)) == set(found.samples[1].column(0))


def test_a_shift_off_the_grid_is_no_rounding(rng):
    assert not partition(rng.poisson(50, 1000), rng.poisson(50, 1000) + 0.4).design.rounded


@pytest.mark.parametrize("sizes", [(500, 500), (200, 1000), (1000, 200)])
def test_matched_rounds_stay_within_a_window_and_use_no_row_twice(rng, sizes):
    x, y = (pd.DataFrame({"a": rng.normal(size=rows), "t": rng.random(rows)}) for rows in sizes)
    plan = partition(x, y, time="t").plan(32, True, 0)
    deal = plan.deal(slice(0, plan.count))
    times = np.concatenate([frame["t"].to_numpy()[rows] for frame, rows in zip((x, y), deal.units, strict=True)])
    assert np.ptp(times[deal.places], axis=0).max() < 0.08
    assert sorted(deal.places[deal.sides != 0]) == list(range(len(set(times))))
    assert len(times) > 0.7 * sum(sizes)
    assert ((deal.places < len(deal.units[0])) == (deal.sides > 0))[deal.sides != 0].all()
