"""Formats other than delimited text, and the limits that hold through all of them."""

import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from betjax import two_sample_test
from betjax.data import file_settings as limits
from betjax.data.files import read_pair
from betjax.data.reading import Settings, read_table

TABLE = pd.DataFrame(
    {
        "name": ["Zoë", "Bob", "Cy", "Dee"],
        "day": pd.to_datetime(["2024-01-15", "2024-02-03", "2024-03-22", "2024-04-05"]),
        "price": [1234.5, 1 / 8, -17.125, np.nan],
        "count": [12, 1500, 3, 25000],
        "paid": [True, False, True, False],
    }
)


def as_json_lines(table, path):
    table.to_json(path, orient="records", lines=True, date_format="iso")


def as_stream(table, path):
    table = pa.table(table)
    with pa.ipc.new_stream(path, table.schema) as stream:
        stream.write(table)


def as_mac_zip(table, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data/", "")
        archive.writestr("data/t.csv", table.to_csv(index=False))
        archive.writestr("__MACOSX/data/._t.csv", "\0\5")
        archive.writestr("data/.DS_Store", "\0")


WRITERS = {
    "t.xlsx": lambda table, path: table.to_excel(path, startrow=2, startcol=1, index=False),
    "t.jsonl": as_json_lines,
    "t.ndjson.gz": as_json_lines,
    "t.feather": pd.DataFrame.to_feather,
    "t.arrow": as_stream,
    "t.parquet": lambda table, path: table.astype({"name": "category"}).to_parquet(path),
    "t.zip": as_mac_zip,
    "t.csv.zst": lambda table, path: packed(path, [table.to_csv().encode()]),
}


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def packed(name, pieces):
    with pa.output_stream(name) as stream:
        for piece in pieces:
            stream.write(piece)
    return name


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_table(name):
    WRITERS[name](TABLE, name)
    pd.testing.assert_frame_equal(read_table(name), TABLE, check_dtype=False)


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_an_error(tmp_path, name):
    table = pd.concat([TABLE] * 50, ignore_index=True).assign(count=np.random.default_rng(0).random(200))
    WRITERS[name](table, name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-900])
    with pytest.raises(ValueError, match=name):
        read_table(name)


def test_the_first_sheet_unless_another_is_named():
    with pd.ExcelWriter("t.xlsx") as book:
        TABLE.to_excel(book, sheet_name="May")
        TABLE[:2].to_excel(book, sheet_name="June")
    assert "--sheet" in read_table("t.xlsx").attrs["notes"][0]
    assert read_table("t.xlsx", sheet="june", decimal=",")["price"].tolist() == [1234.5, 0.125]
    with pytest.raises(ValueError, match=r"no sheet 'July'.*'May', 'June'"):
        read_table("t.xlsx", sheet="July")


def test_nested_records_become_columns(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"a": {"b": 1, "c": "x"}}\n\n{"a": {"b": 2}, "d": 0.5}\n')
    assert list(read_table("t.jsonl")) == ["a.b", "a.c", "d"]


@pytest.mark.parametrize("text", ['{"a": 1.5}\n{"a": NaN}\n{"a": "2"}', '[{"a": 1.5}, {"a": "n/a"}, {"a": 2}]'])
def test_json_as_programs_write_it(tmp_path, text):
    (tmp_path / "t.json").write_text(text)
    np.testing.assert_array_equal(read_table("t.json")["a"], [1.5, np.nan, 2])


def test_json_by_columns_is_not_taken_for_one_row():
    TABLE.to_json("t.json", date_format="iso")
    with pytest.raises(ValueError, match="one nested JSON object"):
        read_table("t.json")


def test_a_sheets_numbers_are_not_taken_for_thousands():
    pd.DataFrame({"real": [1.125, 2.375], "text": ["1,5", "2.000,25"]}).to_excel("t.xlsx")
    assert read_table("t.xlsx").to_dict("list") == {"real": [1.125, 2.375], "text": [1.5, 2000.25]}


def test_parquet_keeps_units_and_names():
    table = pd.DataFrame({"T": pd.to_timedelta(np.arange(300), "s"), "t": 1.0, "at": pd.Timestamp(0, tz="Asia/Tokyo")})
    table.astype({"T": "m8[ns]"}).to_parquet("x.parquet")
    table.astype({"T": "m8[us]"})[["at", "t", "T"]].to_parquet("y.parquet")
    x, y, *_ = read_pair("x.parquet", "y.parquet", Settings())
    assert x.to_dict("list") == y.to_dict("list") == table.assign(at=pd.Timestamp(0)).to_dict("list")
    assert not two_sample_test(x, y).rejected


@pytest.mark.parametrize(
    ("cause", "pieces"),
    [
        ("line over the limit", [b"a\n", *[b"x" * 2**20] * 200]),
        ("expands past the limit", [b"a,b\n", *[b"0,0\n" * 2**18] * 200]),
        ("line over the limit", [b"a,b\n", b"1,2\n" * 30_000, b"x" * 10**7, b",2\n"]),
    ],
)
def test_limits_hold_through_a_compressed_file(cause, pieces):
    with pytest.raises(ValueError, match=cause):
        read_table(packed("t.csv.zst", pieces))


@pytest.mark.parametrize("name", ["t.xlsx", "t.feather", "t.parquet", "t.ndjson.gz"])
def test_no_format_expands_without_limit(monkeypatch, name):
    monkeypatch.setattr(limits, "SMALL_FILE", 1000)
    monkeypatch.setattr(limits, "MAX_EXPANSION", 3)
    WRITERS[name](pd.DataFrame({"name": ["x" * 100] * 500, "a": 0.0, "b": 0.0, "c": 0.0}), name)
    with pytest.raises(ValueError, match="expands past the limit"):
        read_table(name)
