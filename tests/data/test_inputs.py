"""Shapes, columns, settings and side effects, through both interfaces."""

import random
import subprocess
import sys
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import betjax as bj
from betjax.api.two_sample import two_sample_test
from betjax.data.tables import as_table

N = 150


@pytest.fixture
def arrays(rng):
    return rng.normal(size=(N, 3)), rng.normal([0, 0.8, 0], size=(N, 3))


@pytest.fixture
def frames(arrays):
    return tuple(pd.DataFrame(array, columns=["a", "b", "c"]) for array in arrays)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        pd.DataFrame,
        lambda array: tuple(map(tuple, array)),
        lambda array: [dict(enumerate(row)) for row in array],
        lambda array: np.rec.fromarrays(array.T, names="a,b,c"),
        lambda array: jnp.asarray(array, jnp.float32),
        lambda array: array.reshape(N, 3, 1),
    ],
    ids=["lists", "fortran", "frame", "tuples", "records", "structured", "jax", "images"],
)
def test_the_container_does_not_matter(compare, arrays, convert):
    result = compare(*map(convert, arrays))
    np.testing.assert_allclose(result.log_wealth, compare(*arrays).log_wealth, atol=1e-4)


def test_one_dimension_is_one_column(compare, arrays):
    x, y = (array[:, 1] for array in arrays)
    expected = compare(x[:, None], y[:, None]).to_dict()
    assert expected["rejected"]
    assert (
        compare(x, list(y)).to_dict()
        == compare(pd.Series(x, name="old"), pd.Series(y, name="new")).to_dict()
        == expected
    )
    assert compare(pd.Series(x, name="age"), pd.Series(y, name="age")).explain().index.tolist() == ["age"]


def test_a_dict_of_columns_is_a_table(frames):
    x, y = frames
    assert two_sample_test(x.to_dict("list"), dict(y.items())).to_dict() == two_sample_test(x, y).to_dict()


def test_lists_keep_numbers_beside_text(compare, arrays):
    x, y = ([[*row, "text"] for row in array] for array in arrays)
    assert compare(x, y, ignore=3).to_dict() == compare(*arrays).to_dict()


def test_columns_match_by_name_and_the_index_is_ignored(compare, frames):
    x, y = frames
    expected = compare(x, y).to_dict()
    assert compare(x, y[["c", "a", "b"]]).to_dict() == compare(x[["b", "c", "a"]], y).to_dict() == expected
    assert compare(x.set_axis(range(N, 0, -1)), y.set_axis(["same"] * N)).to_dict() == expected
    assert compare(x.to_numpy(), y).to_dict() == expected


def test_excluded_columns_have_no_effect(compare, frames):
    x, y = frames
    wider = x.assign(gap=np.nan, odd=1j), y.assign(gap="text")
    expected = compare(x, y).to_dict()
    assert (
        compare(*wider, ignore=["gap", "odd"]).to_dict()
        == compare(*wider, columns=["c", "a", "b"]).to_dict()
        == expected
    )


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.zeros((9, 3)), np.zeros((9, 4)), "3 columns against 4 columns in y"),
        (np.zeros((9, 3)), np.zeros(9), "3 columns against 1 column in y"),
        (np.zeros((9, 2, 5)), np.zeros((9, 5, 2)), r"\(2, 5\) against .* \(5, 2\)"),
        ([[1, 2], [3]], [[1, 2], [3, 4]], "x is ragged: row 0 has 2 values and row 1 has 1"),
        ([1.0, 2.0], [1j, 2], "column 0 of y holds complex numbers"),
        (np.ones(2, complex), [1, 2], "column 0 of x holds complex numbers"),
        ([object(), object()], [object(), object()], "holds objects"),
        (pd.Series([[1, 2], [3]]), [1, 2], "holds collections"),
        ({1, 2}, [1, 2], "x is a set"),
        ([], [1, 2], "x is empty|x has none"),
        (np.zeros((9, 0)), np.zeros((9, 0)), "0 columns"),
        (pd.DataFrame({"a": [1]}), pd.DataFrame(columns=["a"]), "y is empty|y has none"),
        ({"a": [1, 2], "b": [1]}, {"a": [1], "b": [1]}, "'a' has 2, 'b' has 1"),
        ({"a": [1], "b": [1], "c": [1]}, {"a": [1], "d": [1]}, "y lacks 'b', 'c'; only y has 'd'"),
        ({"a": [1]}, pd.DataFrame([[1, 2]], columns=["a", "a"]), "y has duplicate columns named 'a'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), np.ones((1, 2)), "x has duplicate columns named 'a'"),
        ({"a": [1, 2]}, {"a": ["1", "?"]}, r"column 'a' holds numbers in x .* and text in y \(such as '\?'\)"),
        ({"a": [1, "?"]}, {"a": [1, 2]}, r"column 'a' holds .* text in x \(such as '\?'\)"),
        ({"a": [1]}, {"a": [pd.Timestamp(0)]}, "column 'a' holds numbers in x .* and dates in y"),
        (np.zeros((1, 32_769)), np.zeros((1, 32_769)), "32,769 columns"),
    ],
)
def test_bad_data_gets_an_error_that_names_the_cause(compare, x, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(x, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"alpha": alpha}, "alpha must be") for alpha in (0, 1, 5, -0.1, np.nan, "0.05", None, True)),
        ({"seed": -1}, "seed must be"),
        ({"shuffle": "no"}, "shuffle must be"),
        ({"test": bj.kernel_mmd}, "with the brackets"),
        ({"test": bj.SequentialTest()}, "keeps no wealth"),
        ({"ignore": "z"}, "ignore names 'z', but the columns are 'a', 'b', 'c'"),
        ({"columns": ["a", "z"]}, "columns names 'z'"),
        ({"ignore": ["a", "b", "c"]}, "0 columns"),
        ({"types": {"a": "float"}}, "one of number, category"),
        ({"types": {"a": "date"}}, "cannot be a date"),
    ],
)
def test_bad_settings_get_an_error_that_names_the_cause(compare, frames, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(*frames, **options)


def test_a_file_name_is_not_data():
    with pytest.raises(TypeError, match="Read a file first"):
        two_sample_test("a.csv", "b.csv")


def test_inputs_are_never_modified(compare, arrays, frames):
    for array in arrays:
        array[3, 1] = np.nan
        array.flags.writeable = False
    copies = [data.copy() for data in (*arrays, *frames)]
    compare(*arrays), compare(*frames)
    for data, copy in zip((*arrays, *frames), copies, strict=True):
        np.testing.assert_array_equal(data, copy)


def test_global_state_is_left_alone(compare, arrays):
    def snapshot():
        return random.getstate(), str(np.random.get_state()), np.geterr(), dict(jax.config.values)  # noqa: NPY002

    before = snapshot()
    compare(*arrays).explain()
    compare(*arrays, test=bj.bounded_mean(-9, 9))
    assert snapshot() == before


def test_the_seed_decides_the_result(compare, arrays):
    first, again, other = (compare(*arrays, seed=seed).log_wealth for seed in (3, 3, 2**40))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_heavy_libraries_load_on_first_use():
    code = "import sys, betjax.api.two_sample, betjax.api.monitor\n"
    code += "print({'pandas', 'matplotlib', 'tqdm'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("shared", [400, 200])
def test_samples_that_share_rows_are_quiet(shared):
    tables = np.random.default_rng(0).normal(size=(20, 800, 2))
    assert sum(two_sample_test(rows[:400], rows[400 - shared :][:400]).rejected for rows in tables) <= 2


def test_only_the_edited_column_of_a_copy_is_named(rng):
    x = rng.normal(size=(500, 4))
    assert list(two_sample_test(x, x + np.eye(4)[2]).explain().query("differs").index) == [2]


@pytest.mark.parametrize(("parsed", "text"), [(2139, "02139"), (True, "True"), (19.9, "19.90")])
def test_a_label_parsed_in_one_sample_only_is_refused(compare, parsed, text):
    with pytest.raises(TypeError, match=f"{text!r}.*as text in both"):
        compare({"c": [parsed] * 50}, {"c": [text] * 49 + ["?"]}, types={"c": "category"})


@pytest.mark.parametrize(
    "convert",
    [pa.table, pl.from_pandas, lambda frame: pl.from_pandas(frame).lazy(), lambda f: f.astype({"a": "Sparse[float]"})],
    ids=["arrow", "polars", "lazy", "sparse"],
)
def test_other_frames_are_the_plain_frame(rng, convert):
    def draw(shift):
        labels, whole = rng.choice(["u", "v", None], N), pd.array([None, *(2**62 + shift + rng.integers(0, 9, N - 1))])
        return pd.DataFrame({"a": rng.normal(size=N), "b": pd.Categorical(labels), "c": whole}, rng.permutation(N))

    x, y = draw(0), draw(4)
    assert two_sample_test(convert(x), convert(y)).to_dict() == two_sample_test(x, y).to_dict()


@pytest.mark.parametrize("row", [lambda text: text, lambda text: [text, 1]], ids=["flat", "rows"])
def test_one_long_text_does_not_widen_the_others(row):
    tracemalloc.start()
    as_table([row("x" * 100_000), *[row("short")] * 2000], "x").typed()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7
