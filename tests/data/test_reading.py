import bz2
import gzip
import lzma
import os
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from betjax.data import file_settings as limits
from betjax.data.files import read_groups, read_pair
from betjax.data.reading import Settings, read_table
from betjax.data.spellings import read_number

CLEAN = """\
name,day,price,count,paid
Zoë,2024-01-15,1234.5,12,true
Bob,2024-02-03,0.25,1500,false
Cy,2024-03-22,-17.125,3,true
Dee,2024-04-05,,25000,false
"""
TABLE = pd.DataFrame(
    {
        "name": ["Zoë", "Bob", "Cy", "Dee"],
        "day": pd.to_datetime(["2024-01-15", "2024-02-03", "2024-03-22", "2024-04-05"]),
        "price": [1234.5, 0.25, -17.125, np.nan],
        "count": [12, 1500, 3, 25000],
        "paid": [True, False, True, False],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)


def dated(form):
    text = CLEAN
    for day in TABLE["day"]:
        text = text.replace(f"{day:%Y-%m-%d}", day.strftime(form))
    return text


def assert_clean(frame):
    assert frame.astype(object).where(frame.notna(), None).to_dict("list") == (
        TABLE.astype(object).where(TABLE.notna(), None).to_dict("list")
    )


@pytest.fixture
def save(tmp_path):
    def save(content, name="b.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save


@pytest.fixture
def read(save):
    def read(content, against=None, name="b.csv", **settings):
        path = save(content, name)
        return read_pair(save(against, "a.csv") if against else path, path, Settings(**settings))

    return read


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces around commas": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "byte-order mark": "\ufeff" + CLEAN,
    "blank lines": "\n" + CLEAN.replace("\nBob", "\n\n  \nBob") + "\n\n",
    "empty rows": CLEAN.replace("\nBob", "\n,,,,\nBob") + ",,,,\n" * 50,
    "a row of dashes": CLEAN.replace("\nZoë", "\n-,,-,-,-\nZoë"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "title": "Sales, first quarter\n\n" + CLEAN,
    "padded title": "Sales,,,,\n,,,,\n" + CLEAN,
    "export details": "# Exported: 2024-05-01\nRows,4\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "totals": CLEAN + "Total,,1217.625,26515,\n",
    "header case": HEADER.upper() + "\n" + BODY,
    "upper case": CLEAN.upper(),
    "separate accents": CLEAN.replace("ë", "e\u0308"),
    "column order": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "thousands points": EUROPEAN.replace("1234", "1.234").replace("1500", "1.500").replace("25000", "25.000"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u202f234").replace("1500", "1\xa0500"),
    "thousands commas": CLEAN.replace("1500", '"1,500"'),
    "brackets": CLEAN.replace("-17.125", "(17.125)"),
    "typographic minus": CLEAN.replace("-17", "\u221217"),
    "exponents": CLEAN.replace("1500", "1.5E+03"),
    **{f"missing as {mark}": CLEAN.replace(",,", f",{mark},") for mark in ("?", "NA", "-", "#DIV/0!", "None")},
    **{
        form: dated(form)
        for form in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%Y/%m/%d", "%d %b %Y", "%d-%b-%y", '"%B %d, %Y"')
    },
    "named offsets": dated("%m/%d/%Y 02:00 GMT+2"),
    "JavaScript's dates": dated("%a %b %d %Y 05:30:00 GMT+0530 (India Standard Time)"),
    "twelve-hour clock": dated("%m/%d/%Y 12:00 AM"),
    "cr after a blank line": "\r" + CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "spaces before quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "row numbers": "".join(f"{at or ''},{line}\n" for at, line in enumerate(CLEAN.splitlines())),
    **{
        f"R's row names with {sep!r}": "".join(
            f'"{at}"{sep}' * bool(at) + '"' + line.replace(",", f'"{sep}"') + '"\n'
            for at, line in enumerate(CLEAN.splitlines())
        )
        for sep in " \t,"
    },
    "time zones": dated("%Y-%m-%dT01:00:00+01:00"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_the_same_table_saved_another_way(read, text):
    assert_clean(read(text, against=CLEAN).y)


REFUSED = {
    "is empty": "\n",
    "no rows": HEADER,
    "duplicate columns named 'day'": CLEAN.replace("price", "day "),
    "line 3 has 3 fields": CLEAN.replace(",1500,false", ""),
    "line 3 has 6 fields": CLEAN.replace("1500", "1,500"),
    "line 2 has 6 fields": CLEAN.replace("1234", "1,234"),
    "line 3,006 has 2 fields": CLEAN + BODY * 750 + "Ed,2024",
    "line 4 has 1 field": CLEAN.replace("Cy", '"Cy'),
    "data row 2 has 'about 1'.*--missing 'about 1'": CLEAN.replace("0.25", "about 1"),
    "data row 3,001 has 'x'": HEADER + "\n" + BODY * 750 + "Ed,2024-01-01,x,1,true\n",
    "data row 5 has 'day'": CLEAN + CLEAN,
    "data row 3 has '2024-02-31'": CLEAN.replace("03-22", "02-31"),
    "dates in .*a.csv.* and numbers in .*b.csv": dated("%Y%m%d"),
    "b.csv lacks 'paid'; only .*b.csv has 'due'": CLEAN.replace("paid", "due"),
    "b.csv lacks 'name'.*has 'column1'": BODY,
    "single column of text.*--sep ' '": CLEAN.replace(",", " "),
    "single column of text.*quotes around whole lines": "".join(f'"{line}"\n' for line in CLEAN.splitlines()),
    "between its commas.*--sep ';'": "1,5;2,5\n3,25;4,5;\n7,1;2,2;\n",
    "--encoding": CLEAN.encode("cp1252"),
    "--encoding utf-16": CLEAN.encode("utf-16"),
    "no rows of data": "name",
    "never closed": CLEAN.replace("3,true", '3,"true'),
    "is HTML": "\n<!DOCTYPE html>\n<html><body>a,b</body></html>\n",
    "does not name the 5 columns": "Sales\n" + BODY,
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_a_refusal_names_the_file_and_the_cause(read, cause, content):
    with pytest.raises((ValueError, TypeError), match=cause) as refusal:
        read(content, against=CLEAN)
    assert "b.csv" in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "option", "settings", "expected"),
    [
        ("a;b\n1.500;x\n12;y\n", "--decimal", {"decimal": ","}, [1500, 12]),
        ("a;b\n1,500;x\n12;y\n", "--decimal", {"decimal": ","}, [1.5, 12]),
        ("a\n01/02/2024\n", "--dates", {"dates": "day-first"}, [pd.Timestamp("2024-02-01")]),
        ("2023,2024\n5,7\n6,9\n", "--header", {"header": True}, [5, 6]),
        ("2023,2024\n5,7\n6,9\n", "--no-header", {"header": False}, [2023, 5, 6]),
        ("a\n1,5\n2,25\n3,5\n", "--sep", {"sep": ";"}, [1.5, 2.25, 3.5]),
        ("a  b\n 1   2\n30   4\n", "--sep", {"sep": " "}, [1, 30]),
        ("a,b\n1,2\n3,4\nlost,5\n", "--missing", {"missing": ["lost"]}, [1, 3]),
        ("a,b\n1,2\n2.0,4\n3+,5\n", "--type a=category", {"types": {"a": "category"}}, ["1", "2", "3+"]),
        ("a,b\n1,2\n3,4\nx,5\n", "--ignore a", {"ignore": ["A"]}, [2, 4, 5]),
        ("by,me\na,b\n1,2\n3,4\n", "data row 1", {"skip": 1}, [1, 3]),
        ("a,b\né,1\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, ["é"]),
    ],
)
def test_an_open_question_is_asked_and_its_option_answers_it(read, text, option, settings, expected):
    with pytest.raises(ValueError, match=option):
        read(text)
    assert list(read(text, **settings).y.iloc[:, 0].dropna()) == expected


@pytest.mark.parametrize(
    ("text", "rows", "first"),
    [
        ("63.0,1,?\n67.5,0,3\n41.0,1,2\n", 3, "column1"),
        ("63,,\n67,0,3\n41,1,2\n", 3, "column1"),
        ("1,5;2,5\n3,25;4,5\n7,1;2,2\n", 3, "column1"),
        ("a\tb\n['x', 'y', 'z']\t1\n['p', 'q', 'r']\t2\n", 2, "a"),
        ("Sales\na;b\n1,5;2,5\n3,25;4,5\n7,1;2,2\n", 3, "a"),
        ("red,big\nblue,big\nred,small\n", 3, "column1"),
        ("1.5\n2.5\n", 2, "column1"),
        ("1.5,2\n", 1, "column1"),
        ("colour,size\nblue,big\nred,small\n", 2, "colour"),
        ("0,1,2\n0.5,0.1,0.3\n0.2,0.4,0.9\n", 2, "0"),
        (",a\n0,0.5\n1,0.7\n", 2, "a"),
        ("a,,c,d\n1,2,3,4\n5,6,7,8\n9,1,2,4\n", 3, "a"),
        ("a,b\n'tis,1\nboys',2\nx,3\n", 3, "a"),
        ('a,b\n"two\nlines",1\nx,2\n', 2, "a"),
        ("city\nNew York\nSan Jose\n", 2, "city"),
        ("a\n1\n\n3\n", 3, "a"),
    ],
)
def test_no_row_is_lost_to_the_header_or_gained_from_it(read, text, rows, first):
    frame = read(text).y
    assert (len(frame), frame.columns[0]) == (rows, first)


def test_what_was_assumed_or_left_out_is_said(read):
    notes = " ".join(read("Sales\n" + CLEAN.replace(",,", ",?,") + ",,,,\nTotal,,,,\n", against=CLEAN).notes)
    assert all(word in notes for word in ("'Sales'", "'?'", "1 row with no values", "totals"))
    assert read(CLEAN).notes == []


def test_empty_rows_stay_where_they_may_be_observations(read):
    samples = read("a,b\n" + ",\n1,2\n" * 20, against="a,b\n,\n3,4\n5,7\n")
    assert (len(samples.x), len(samples.y)) == (3, 40)
    assert len(read("a,b\n1,2\n,\n3,5\n", paired=True).y) == 3


def test_a_slip_of_case_is_mended_but_two_common_spellings_are_two_labels(read):
    slips = "a\n" + "free\n" * 5 + "FREE\nfree.\n"
    assert set(read(slips).y["a"]) == {"free"}
    assert len(set(read(slips, types={"a": "category"}).y["a"])) == 3
    assert set(read("a\n" + "m\nM\n" * 5, against="a\nm\nm\n").y["a"]) == {"m", "M"}


def test_an_unlabelled_row_of_sums_is_left_out(read):
    assert len(read("a,b\n" + "2,3\n4,1\n" * 5 + "30,20\n").y) == 10


def test_long_integers_keep_every_digit(read):
    assert list(read(f"a,b\n{2**60 + 1},1\n,2\n{2**60 + 2},4\n").y["a"].dropna()) == [2**60 + 1, 2**60 + 2]


def test_codes_that_look_partly_like_numbers_stay_labels(read):
    codes = ["113803", "A/5 21171", "PC 17599", "373450", "STON 3101282", "330877", "W 6608", "17463", "1.2.10"]
    assert list(read("n,code\n" + "".join(f"1,{code}\n" for code in codes)).y["code"]) == codes


def test_a_short_scale_with_an_open_end_is_labels(read):
    assert set(read("a,b\n" + "1,0\n2,0\n3+,0\n" * 5).y["a"]) == {"1", "2", "3+"}


def test_a_number_may_stand_for_missing_in_either_format(save, tmp_path):
    pd.DataFrame({"a": [1, -999]}).to_parquet(path := str(tmp_path / "a.parquet"))
    samples = read_pair(path, save("a\n1\n-999.0\n"), Settings(missing=["-999"]))
    assert samples.x["a"].count() == samples.y["a"].count() == 1


def test_a_group_named_like_a_missing_value(save):
    path = save("region,v\nNA,1\nEU,2\n")
    with pytest.raises(ValueError, match="--missing ''"):
        read_groups(path, "region", None, Settings())
    assert read_groups(path, "region", None, Settings(missing=[""])).frame["region"].tolist() == ["NA", "EU"]


def test_a_spelling_that_first_appears_far_down(read):
    assert set(read("a;b\n" + "2,125;0,5\n" * 300_000 + "1.500,5;1\n").y["a"]) == {2.125, 1500.5}
    assert list(read("a,b\n" + ",1\n" * 30_000 + '"1,5",1\n').y["a"].dropna()) == [1.5]


def test_addresses_are_no_numbers_and_clock_times_are(read):
    frame = read("ip,v,at\n192.168.100.200,1.125,9:30\n192.168.100.201,2.250,10:00:30\n").y
    assert list(frame.iloc[0]) == ["192.168.100.200", 1.125, pd.Timedelta(hours=9.5)]


@pytest.mark.parametrize("cell", ['"' + "word, " * 3000 + '"', '"a, b, c\nb, d\ne, f, g, h"'], ids=["long", "lines"])
def test_quoted_text_does_not_hide_the_separator(read, cell):
    rows = 100_000 // len(cell)
    assert read("t;v\n" + f"{cell};1\n" * rows).y.shape == (rows, 2)


@pytest.mark.parametrize("stray", ";\t|")
def test_another_separator_inside_one_cell(read, stray):
    assert read(CLEAN.replace("Bob", f"B{stray}ob") + BODY * 10).y.shape == (44, 5)


def test_units_must_agree(read):
    assert list(read("a,b\n12 kg,$3.50\n5.5 kg,-$1\n").y.sum()) == [17.5, 2.5]
    with pytest.raises(ValueError, match=r"numbers in lb .* numbers in kg"):
        read("a,b\n12 kg,1\n", against="a,b\n12 lb,1\n")


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_come_back_as_written(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert float(read_number(text, marks[1])[0]) == cents / 100


@pytest.mark.parametrize(("ending", "module"), [("csv.gz", gzip), ("CSV.BZ2", bz2), ("tsv.xz", lzma)])
def test_compressed_files(read, ending, module):
    packed = module.compress(CLEAN.encode())
    assert_clean(read(packed, name=f"b.{ending}").y)
    with pytest.raises(ValueError, match=r"ended before|Truncated"):
        read(packed[:-12], name=f"b.{ending}")


def test_parquet_matches_csv_and_its_path_is_only_a_path(save, tmp_path):
    TABLE.set_axis([7, 1, 5, 2]).to_parquet(str(tmp_path / "plain.parquet"))
    save(b"a file that the pattern would match", "year=2024/it's 1.parquet")
    path = save((tmp_path / "plain.parquet").read_bytes(), "year=2024/it's [1].parquet")
    assert_clean(read_pair(save(CLEAN), path, Settings()).y)


@pytest.mark.parametrize("name", ["*.csv", "*.parquet", "file://b.csv"])
def test_patterns_and_addresses_are_not_expanded(save, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="No such file"):
        read_pair(save(CLEAN), name, Settings())


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(save, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert_clean(read_pair(save(CLEAN), str(pipe), Settings()).y)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS", "MAX_COLUMNS", "MAX_LINE"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 4)
    with pytest.raises(ValueError, match="limit"):
        read(CLEAN)


def test_groups_are_chosen_and_count_other_rows(save):
    path = save("arm,v\n1,10\n2.0,20\n1,30\n3,40\n,50\n")
    samples = read_groups(path, "ARM", ["2", "1"], Settings())
    assert samples.frame.to_dict("list") == {"arm": ["1", "2", "1"], "v": [10, 20, 30]}
    assert (samples.by, samples.control) == ("arm", "2")
    assert "left out 2 rows" in samples.notes[0]


@pytest.mark.parametrize(
    ("by", "groups", "cause"),
    [
        ("name", None, "4 groups.*--groups"),
        ("nope", None, "no column 'nope'.*'price'"),
        ("name", ["Cy", "Al"], "'Bob'"),
    ],
)
def test_groups_that_cannot_be_compared(save, by, groups, cause):
    with pytest.raises(ValueError, match=cause):
        read_groups(save(CLEAN), by, groups, Settings())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"v" "g"\n"1" 0 "A"\n"2" 1.5 "B b"\n', {"v": [0, 1.5], "g": ["A", "B b"]}),
        ('"x"\n"1" 0.5\n"2" 0.7\n', {"x": [0.5, 0.7]}),
        ("v\tg\nMazda\t0\tA\nFiat\t1\tB\n", {"v": [0, 1], "g": ["A", "B"]}),
        ('"","v"\n"Mazda",1\n"Fiat",2\n', {"column1": ["Mazda", "Fiat"], "v": [1, 2]}),
        ("id,v\n0,1\n1,5\n", {"id": [0, 1], "v": [1, 5]}),
        ("a,b\n $-   ,1\n $-   ,1\n $12.34 ,2\n $ (2.50),3\n", {"a": [0, 0, 12.34, -2.5], "b": [1, 1, 2, 3]}),
        ("a;b\n-   €;1\n12,34 €;2\n", {"a": [0, 12.34], "b": [1, 2]}),
        ("a,b\r,2\r3,4\r", {"a": [None, 3], "b": [2, 4]}),
        ('"a\nb",c\n1,2\n3,5\n', {"a\nb": [1, 3], "c": [2, 5]}),
        ("a\n0.00000000000000000000012345\n", {"a": [1.2345e-22]}),
        ("a\n1/31/70\n1/31/68\n", {"a": [pd.Timestamp("1970-01-31"), pd.Timestamp("2068-01-31")]}),
        ("a\n31-Jan-70\n", {"a": [pd.Timestamp("1970-01-31")]}),
        ("a\n9999-12-31\n0001-01-01\n", {"a": [pd.Timestamp("9999-12-31"), pd.Timestamp("0001-01-01")]}),
        ("a\n12/31/9999\n", {"a": [pd.Timestamp("9999-12-31")]}),
        ("a\n10:00 GMT+2\n9:30 PM\n", {"a": [pd.Timedelta(hours=8), pd.Timedelta(hours=21.5)]}),
        ('a\n5" nail\n6" nail\n7" nail\n', {"a": ['5" nail', '6" nail', '7" nail']}),
    ],
)
def test_the_right_values(save, text, expected):
    frame = read_table(save(text))
    assert frame.astype(object).where(frame.notna(), None).to_dict("list") == expected


def test_python_reads_a_file_as_the_command_does(save):
    frame = read_table(save(",a,b,b\n0,1.500,x,y\n1,NA,x,y\n"), ignore="B", decimal=",")
    assert frame["a"].tolist()[0] == 1500
    assert list(frame) == ["a"]
    assert all(word in " ".join(frame.attrs["notes"]) for word in ("first column", "'NA'"))


@pytest.mark.parametrize("slip", ["TREATMENT", "treatment "])
def test_a_rare_spelling_is_no_extra_group(save, slip):
    samples = read_groups(
        save("arm,v\n" + "control,1\ntreatment,2\n" * 30 + f"{slip},3\n" * 3), "arm", None, Settings()
    )
    assert samples.frame["arm"].value_counts().to_dict() == {"control": 30, "treatment": 33}


def test_columns_that_are_not_compared_are_kept_aside(save):
    path = save("arm,v,at,id\n" + "a,1,2024-01-31,7\nb,2,2024-02-01,8\n" * 10 + "b,3,2024-02-02,lost\n")
    aside = read_groups(path, "arm", None, Settings(columns=["v"])).aside
    assert (list(aside), aside["at"].dtype.kind, len(aside), aside["id"].iloc[-1]) == (["at", "id"], "M", 21, "lost")
