"""Labels and identifiers, through both interfaces."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from betjax.api.monitor import Monitor
from betjax.data.categories import Category, Labels
from betjax.data.words import Words
from betjax.design.rounds import Deal
from betjax.metrics.tally import tallied

N = 300


def table(labels, shift=0.0):
    return lambda rng: pd.DataFrame({"kind": labels(rng), "size": rng.normal(shift, size=N)})


def colours(*shares):
    return lambda rng: rng.choice(np.array(["red", "green", "blue", None])[: len(shares)], N, p=shares)


def identifiers(rng):
    return [f"{number:x}" for number in rng.integers(0, 2**60, N)]


def days(start):
    return lambda rng: (np.datetime64(start) + rng.integers(0, 365, N)).astype(str)


@pytest.mark.slow
def test_categories_are_compared_by_label_not_by_code(quiet):
    def listed(*order):
        return table(lambda rng: pd.Categorical(colours(0.7, 0.2, 0.1)(rng), order))

    quiet(listed("red", "green", "blue"), listed("blue", "unused", "red", "green"))


@pytest.mark.slow
def test_random_identifiers_are_quiet(quiet):
    quiet(table(identifiers))


@pytest.mark.slow
def test_one_and_one_point_zero_are_the_same_label(quiet):
    whole, decimal = (lambda rng, end=end: rng.choice([f"1{end}", f"20{end}", "?"], N) for end in ("", ".0"))
    quiet(table(whole), table(decimal))
    codes = table(lambda rng: rng.integers(0, 3, N))
    quiet(codes, lambda rng: codes(rng) * 1.0, types={"kind": "category"})
    tenths = table(lambda rng: rng.choice([0.1, 0.2], N))
    quiet(tenths, lambda rng: tenths(rng).astype({"kind": np.float32}), types={"kind": "category"})


@pytest.mark.parametrize(
    ("x", "y", "kind"),
    [
        pytest.param(colours(0.7, 0.2, 0.1), colours(0.3, 0.3, 0.4), "category mix", id="proportions"),
        pytest.param(colours(0.5, 0.5), colours(0.4, 0.4, 0.2), "category mix", id="only in y"),
        pytest.param(colours(0.4, 0.3, 0.3), colours(0.3, 0.2, 0.2, 0.3), "missingness", id="missing"),
        pytest.param(colours(0.5, 0.5), lambda rng: np.full(N, np.nan), None, id="all missing in y"),
        pytest.param(days("2011-01-01"), days("2012-01-01"), "category mix", id="dates as text"),
        pytest.param(
            identifiers, lambda rng: np.where(rng.random(N) < 0.4, "8", identifiers(rng)), None, id="a default id"
        ),
    ],
)
@pytest.mark.slow
def test_differences_are_found_and_named(detects, x, y, kind):
    detects(table(x), table(y), "kind", kind)


def test_identifiers_hide_no_shift_in_another_column(detects):
    detects(table(identifiers), table(identifiers, shift=1.0), "size", "level")


@pytest.mark.parametrize("dtype", ["string", "str", "category"])
def test_the_dtype_of_text_does_not_matter(compare, rng, dtype):
    x, y = (table(colours(0.4, 0.3, 0.2, 0.1))(rng).astype({"kind": object}) for _ in "xy")
    assert compare(x, y.astype({"kind": dtype})).to_dict() == compare(x, y).to_dict()


def test_types_follow_the_values_unless_stated(compare, rng):
    def types(labels, **options):
        return compare(table(labels)(rng), table(labels)(rng), **options).explain()["type"]["kind"]

    assert types(identifiers) == "category"
    assert types(lambda rng: rng.choice([0.5, 1.5], N)) == "number"
    assert types(lambda rng: rng.choice([0.5, 1.5], N), types={"kind": "category"}) == "category"
    assert types(lambda rng: pd.Categorical(rng.choice([3, 7], N))) == "category"


def test_numbers_written_as_text_are_noted(compare, rng):
    draw = table(lambda rng: rng.normal(size=N).astype(str))
    assert "written as text" in compare(draw(rng), draw(rng)).notes[0]


@pytest.mark.parametrize("early", [colours(0.5, 0.5), identifiers, lambda rng: np.full(N, np.nan)])
def test_a_label_that_first_appears_late_is_found(rng, early):
    monitor = Monitor()
    monitor.update(table(early)(rng), table(early)(rng))
    for _ in range(2):
        result = monitor.update(table(colours(0.5, 0.5))(rng), table(colours(0.3, 0.3, 0.4))(rng))
    assert result.rejected
    assert result.explain().loc["kind", ["differs", "kind"]].tolist() == [True, "category mix"]
    assert "blue" in result.explain().loc["kind", "y"]


LABELS = st.sampled_from([None, *"abcdefgh"])


@given(
    st.lists(st.tuples(st.lists(LABELS, min_size=3, max_size=3), st.permutations(range(3))), min_size=1),
    st.sampled_from([None, Category(3), Category(4, ring=2), Category(4, compact=True, ring=2), Words()]),
)
def test_neither_the_order_within_a_round_nor_the_cuts_change_an_encoding(rounds, start):
    cells, count = np.array([label for round, _ in rounds for label in round], object), len(rounds)

    def encode(orders, step):
        category = start or Category.fitted(Counter(cells))
        out, places = np.zeros((3, count, category.width)), 3 * np.arange(count) + orders
        for piece in (slice(at, at + step) for at in range(0, count, step)):
            deal = Deal((), places[:, piece], np.ones((3, count))[:, piece])
            category = category.encode(Labels.of([cells]), deal, out[:, piece])
        return category, out

    orders = np.array([order for _, order in rounds]).T
    (category, plain), (other, reordered) = encode(np.arange(3)[:, None], count), encode(orders, 1)
    assert other == category
    np.testing.assert_array_equal(reordered, plain[orders, np.arange(count)])


def test_a_tally_stays_small_and_keeps_the_common_labels(rng):
    tally = {}
    for _ in range(20):
        tally = tallied(tally, Counter([*identifiers(rng), "usual", "usual", None]), Counter(identifiers(rng)))
    assert len(tally) <= 1024
    assert (tally["usual"], tally[None]) == ((40, 0), (20, 0))


def test_a_rare_label_is_found_after_thirty_others(rng):
    def batch(share):
        return np.where(rng.random(500) < share, "new", rng.integers(0, 30, 500).astype(str))

    monitor = Monitor()
    for share in (0, *[0.01] * 8):
        result = monitor.update(batch(0), batch(share))
    assert result.rejected
    assert result.to_dict()["columns"][0]["differs"]


def test_a_column_that_began_as_numbers_can_take_text(rng):
    monitor, codes = Monitor(independent=True), table(lambda rng: rng.integers(1, 5, N))
    monitor.update(codes(rng), codes(rng))
    with pytest.raises(TypeError, match="make it text in both samples"):
        monitor.update(codes(rng), table(lambda rng: rng.choice(["1", "?"], N))(rng))
    lettered = table(lambda rng: rng.choice(["1", "2", "A"], N))
    monitor.update(lettered(rng), lettered(rng))
    assert not monitor.update(codes(rng), codes(rng).astype({"kind": str})).rejected
    result = monitor.update(lettered(rng), table(lambda rng: rng.choice(["1", "2", "B"], N))(rng))
    assert result.explain().loc["kind", ["differs", "type"]].tolist() == [True, "category"]
    assert "B 0%" in result.explain().loc["kind", "x"]
