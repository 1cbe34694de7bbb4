"""Free text and embeddings: many channels each, and one line of the report."""

import numpy as np
import pandas as pd
import pytest

import betjax as bj

COMMON = [f"word{number}" for number in range(300)]
SIZE = 20


def texts(rng, rows, extra=(), share=1.0, space=" "):
    def text():
        return space.join([*rng.choice(COMMON, 8), *(rng.choice(extra, 1) if extra and rng.random() < share else ())])

    return pd.DataFrame({"review": [text() for _ in range(rows)], "stars": rng.random(rows)})


def embedded(rng, rows=300, shifted=()):
    vectors = rng.normal(size=(rows, SIZE))
    vectors[list(shifted)] += 2
    return pd.DataFrame({"vector": list(vectors), "size": rng.random(rows)})


def test_the_words_that_set_reviews_apart_are_named(compare, rng):
    result = compare(texts(rng, 300, ["Superb!", "lovely"]), texts(rng, 300, ["awful,", "बेकार"]))
    column = result.to_dict()["columns"][0]
    assert [column[key] for key in ("name", "differs", "kind", "type")] == ["review", True, "words", "text"]
    assert set(list(column["summary"]["x"]["counts"])[:4]) == {"superb", "lovely", "awful", "बेकार"}
    assert "awful 0%" in column["x"]


def test_one_new_word_in_a_third_of_the_texts_is_found(compare, rng):
    x, y = texts(rng, 800, COMMON, 1 / 3), texts(rng, 800, ["refund"], 1 / 3)
    assert compare(x, y).explain().query("differs").loc["review", "y"].startswith("refund 3")


def test_texts_from_one_source_are_quiet():
    results = (bj.two_sample_test(texts(rng, 150), texts(rng, 150)) for rng in map(np.random.default_rng, range(20)))
    assert sum(result.rejected for result in results) <= 3


def test_an_embedding_is_named_once_with_its_typical_rows(compare, rng):
    x, y = embedded(rng), embedded(rng, shifted=range(200, 300))
    x.at[5, "vector"] = None
    result = compare(x, y)
    vector, size = result.to_dict()["columns"]
    assert (vector["type"], vector["differs"], size["differs"]) == ("embedding", True, False)
    assert min(vector["summary"]["y"]["typical_rows"]) >= 200
    assert vector["summary"]["x"]["missing"] == 1
    assert "typical rows" in str(result)


@pytest.mark.parametrize("write", ["to_parquet", "to_csv", "to_json"])
def test_an_embedding_in_a_file(tmp_path, rng, write):
    table, path = embedded(rng, 5), tmp_path / f"t.{write[3:]}"
    getattr(table, write)(path, **{"orient": "records"} if write == "to_json" else {})
    np.testing.assert_allclose(np.stack(bj.read_table(path)["vector"]), np.stack(table["vector"]), atol=1e-7)


def test_embeddings_of_two_lengths_are_an_error(rng):
    with pytest.raises(TypeError, match=r"'vector' holds lists of 20 numbers in x .* lists of 2 numbers in y"):
        bj.two_sample_test(embedded(rng, 2), embedded(rng, 2).assign(vector=[[1, 2], [3, 4]]))


def test_a_checkpoint_holds_both(tmp_path, rng):
    def batch():
        return (texts(rng, 40).assign(vector=embedded(rng, 40)["vector"].str[:4]) for _ in "xy")

    monitor = bj.Monitor()
    monitor.update(*batch())
    monitor.save(tmp_path / "saved")
    x, y = batch()
    assert bj.Monitor.load(tmp_path / "saved").update(x, y).to_dict() == monitor.update(x, y).to_dict()
