"""Labels and identifiers, through both interfaces."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from betjax.analyses.monitor import Monitor
from betjax.encoding.categories import Category, tallied
from betjax.sampling.rounds import Deal

N = 300


def table(labels, shift=0.0):
    return lambda rng: pd.DataFrame({"kind": labels(rng), "size": rng.normal(shift, size=N)})


def colours(*shares):
    return lambda rng: rng.choice(np.array(["red", "green", "blue", None])[: len(shares)], N, p=shares)


def identifiers(rng):
    return [f"{number:x}" for number in rng.integers(0, 2**60, N)]


def days(start):
    return lambda rng: (np.datetime64(start) + rng.integers(0, 365, N)).astype(str)


def test_categories_are_compared_by_label_not_by_code(quiet):
    def listed(*order):
        return table(lambda rng: pd.Categorical(colours(0.7, 0.2, 0.1)(rng), order))

    quiet(listed("red", "green", "blue"), listed("blue", "unused", "red", "green"))


def test_random_identifiers_are_quiet(quiet):
    quiet(table(identifiers))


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
    st.lists(st.tuples(st.lists(LABELS, min_size=3, max_size=3), st.permutations(range(3))), min_size=1), st.booleans()
)
def test_reordering_a_round_reorders_its_encoding_and_nothing_else(rounds, surveyed):
    labels, count = [label for round, _ in rounds for label in round], len(rounds)

    def encode(orders):
        category = Category.surveyed([labels]) if surveyed else Category(3)
        out = np.zeros((3, count, category.width))
        return category.encode(labels, Deal((), 3 * np.arange(count) + orders, np.ones((3, count))), out), out

    orders = np.array([order for _, order in rounds]).T
    (category, plain), (other, reordered) = encode(np.arange(3)[:, None]), encode(orders)
    assert other == category
    np.testing.assert_array_equal(reordered, plain[orders, np.arange(count)])


def test_a_tally_stays_small_and_keeps_the_common_labels(rng):
    tally = {}
    for _ in range(20):
        tally = tallied(tally, [*identifiers(rng), "usual", "usual", None], identifiers(rng))
    assert len(tally) <= 512
    assert (tally["usual"], tally[None]) == ((40, 0), (20, 0))
