"""A file as people save it reads like the clean one, or is refused with the cause."""

import csv
import gzip
import io
import json
import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastnet import InputError
from fastnet.data.dataset import load_dataset
from fastnet.data.preparation import Preparation
from fastnet.data.read import limits, streams, text_file

CLEAN = (Path(__file__).parent / "tables" / "birds.csv").read_text("utf-8")
FRAME = pd.read_csv(io.StringIO(CLEAN))
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
GAPS_MARKED = FRAME.astype(object).fillna("?")


def read(path, target="species", **options):
    target = (target,) if target is not None else None
    return load_dataset(path, target=target, val_fraction=0, standardize=False, **options)


def assert_is_birds(dataset):
    """Against pandas' reading of the clean file."""
    numbers = FRAME[["length", "mass"]]
    one_hot = pd.get_dummies(FRAME["island"].fillna(""))
    split = dataset.split(0, np.float64)
    expected = np.hstack([numbers.fillna(numbers.mean()), one_hot])
    np.testing.assert_allclose(split.train.x, expected, rtol=1e-14)
    assert split.train.y[:, 0].tolist() == (FRAME["species"] == "Gentoo").tolist()
    assert split.preparation.classes == ["Adélie", "Gentoo"]
    assert dataset.fingerprint == read(FRAME).fingerprint


@pytest.fixture
def save(tmp_path):
    def write(content, name="birds.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(params=["small", "large"])
def either_reader(request, monkeypatch):
    """A file longer than the sample goes to Arrow's parser, which must read it no differently."""
    if request.param == "large":
        monkeypatch.setattr(text_file, "SAMPLE_LINES", 9)


def each_mass(pattern, text=CLEAN):
    return re.sub(r"\b(\d)(\d\d\d)\b", pattern, text)


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "a doubled tab": CLEAN.replace(",", "\t").replace("45.4\t", "45.4\t\t"),
    "tabs that line up": re.sub("(Dream|mass|39.1),", "\\1,,", CLEAN).replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": re.sub(r"(\d+)\.(\d)", r'"\1,\2"', CLEAN),
    "aligned with spaces": GAPS_MARKED.to_string(index=False),
    "aligned, with row names": GAPS_MARKED.to_string(),
    "numpy.savetxt's header": "# " + GAPS_MARKED.to_csv(sep=" ", index=False),
    "gzip": gzip.compress(CLEAN.encode()),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("\n45.4", "\n\n  \n45.4") + "\n\n",
    "rows of separators": CLEAN + ",,,\n,,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "a separator after each row but the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "saved row index": FRAME.to_csv(),
    "saved row index, twice": pd.read_csv(io.StringIO(FRAME.to_csv())).to_csv(),
    "title": "Birds of 2024\n\n" + CLEAN,
    "padded title and details": "Birds,,,\nRows,12,,\nTarget,species,,\n,,,\n" + CLEAN,
    "group names": "size,,place,\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + EUROPEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "comments": f"# counted by hand, twice\n{CLEAN}# the end\n",
    "padded cells": CLEAN.replace(",", " , "),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "quotes after spaces": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "NA": FRAME.to_csv(index=False, na_rep="NA"),
    "question marks": FRAME.to_csv(index=False, na_rep="?"),
    "header in capitals": CLEAN.replace("species", " SPECIES "),
    "labels in other cases": CLEAN.replace("Gentoo", "GENTOO ", 1).replace("Dream", "dream.", 1),
    "accents as separate characters": CLEAN.replace("é", "e\u0301", 1),
    "exponents": CLEAN.replace("3750", "3.75E+03"),
    "full-width digits": CLEAN.replace("39.1", "３９．１"),
    "thousands commas": each_mass(r'"\1,\2"'),
    "thousands points": each_mass(r"\1.\2,0", EUROPEAN),
    "thousands spaces": each_mass("\\1\u00a0\\2", EUROPEAN),
    "units": re.sub(r"(\.\d)", r"\1 mm", CLEAN),
    "currency": re.sub(r",(\d+),", r",$\1,", CLEAN),
    "a row with no target": CLEAN + "1.5,1,Atlantis,\n",
}


@pytest.mark.parametrize("quirk", SAME)
def test_a_quirk_changes_nothing(quirk, save, either_reader):
    assert_is_birds(read(save(SAME[quirk])))


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "Birds, by Ann, 2024\n\n" + BODY,
        EUROPEAN.split("\n", 1)[1],
        BODY.replace(",", ",,", 1).replace(",", "\t"),
    ],
)
@pytest.mark.parametrize("target", [3, "3", "-1"])
def test_without_a_header_columns_go_by_position(text, target, save):
    dataset = read(save(text), target)
    assert_is_birds(dataset)
    assert dataset.settings["target"] == ("3",)


REFUSED = {
    "stray cell": (CLEAN.replace("45.4", "45.4x"), "line 11, column 'length': '45.4x' is not a"),
    "line after blank lines": (
        "Title\n\n" + CLEAN.replace("\n45.4", "\n\ninf"),
        "line 14, column 'length': .?inf.? is infinite",
    ),
    "overflow": (CLEAN.replace("4800", "1e999"), "line 11, column 'mass'.* is infinite"),
    "spreadsheet error": (CLEAN.replace("3750", "#DIV/0!"), "line 2, column 'mass': '#DIV/0!'"),
    "units row": (f"{HEADER}\nmm,g,,\n{BODY}", "line 2, column 'length': 'mm' .*units"),
    "full units row": (f"{HEADER}\nmm,g,name,name\n{BODY}", "line 2, column 'length': 'mm'"),
    "second header": (CLEAN + CLEAN, "line 14, column 'length': 'length'"),
    "labelled totals": (CLEAN + ",,Total,\n", "line 14, column 'island': 'Total'"),
    "bare totals": (CLEAN + "478.5,48600,,\n", "line 14, column 'length'.* sum of the cells"),
    "thousands or decimals": (each_mass(r"\1.\2", EUROPEAN), "line 2, column 'mass': '3.750'"),
    "one such cell, late": (EUROPEAN.replace("4800", "4.800"), "line 11, column 'mass': '4.800'"),
    "such a cell, and no other marks": (
        re.sub(r",\d", "", EUROPEAN).replace("4800", "4.800"),
        "line 11, column 'mass': '4.800' could have a decimal mark or a thousands",
    ),
    "two decimal marks": (EUROPEAN.replace("45,4", "45.4"), "line 11, column 'length': '45.4'"),
    "another unit": (SAME["units"].replace("45.4 mm", "4.5 cm"), "line 11, .*'4.5 cm'"),
    "short row": (CLEAN.replace("4800,", ""), "line 11: .* has 3 cells, but the header has 4"),
    "long row": (CLEAN.replace("45.4", "45,4"), "line 11: .* has 5 cells"),
    "a doubled tab beside a gap": (
        CLEAN.replace("4250,", "4250,,").replace(",", "\t"),
        "line 12: .* has 5 cells",
    ),
    "every row long": (f"{HEADER}\n{BODY.replace('.', ',')}", "line 2: .* has 5 cells"),
    "a space in a cell, among spaces": (
        "x place species\n" + "".join(f"{i}.5 Dream Isle {i % 2}\n" for i in range(12)),
        "line 2: .* has 4 cells, but the header has 3",
    ),
    "open quote": (CLEAN.replace("4800,Biscoe,", '4800,Biscoe,"'), "line 11: a quote is left open"),
    "misspelt target": (CLEAN.replace("species", "specie"), "Did you mean 'specie'"),
    "two targets alike": (CLEAN.replace("island", "species"), "two columns 'species'"),
    "one class": (CLEAN.replace("Gentoo", "Adélie"), "Every row has the label 'Adélie'"),
    "only a header": (HEADER, "no rows of data"),
    "nothing": ("", "is empty"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-20], "Check that it is whole"),
    "JSON": (FRAME.to_json(orient="records", indent=2), "is JSON"),
    "averages": (CLEAN + "43.5,4050,Mean,\n", "line 14, column 'island': 'Mean'"),
    "binary": (bytes(range(256)) * 4, "is not text"),
    "pickle": (pickle.dumps(FRAME), "is a pickle"),
    "old Excel": (b"\xd0\xcf\x11\xe0" + bytes(99), "old or password-protected Excel"),
    "cut parquet": (FRAME.to_parquet()[:-20], "damaged parquet"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_doubtful_file_is_refused_with_the_cause(fault, save, either_reader):
    content, cause = REFUSED[fault]
    with pytest.raises(InputError, match=cause) as error:
        read(save(content))
    assert fault == "one class" or "birds.csv" in str(error.value)


ODD_CELLS = ["0x1A", ' "Dream"', ' "7"', '"7" ', "+nan", "NAN", "1e3", "3.750", "1_0", "7\x1a"]


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    "last_rows",
    [
        *(f"{cell}|4400|Dream|Gentoo" for cell in ODD_CELLS),
        *(f"43|4400|{cell}|Gentoo" for cell in ODD_CELLS),
        "NA|NA||\n|||",
    ],
)
def test_a_large_file_and_a_small_one_agree(last_rows, separator, save, monkeypatch):
    whole_numbers = re.sub(r"\.\d", "", CLEAN)
    path = save(re.sub("[,|]", separator, f"{whole_numbers}{last_rows}\n"))

    def outcome():
        try:
            dataset = read(path)
        except InputError as error:
            return str(error)
        return dataset.fingerprint, dataset.describe()

    small = outcome()
    monkeypatch.setattr(text_file, "SAMPLE_LINES", 9)
    assert outcome() == small


@pytest.mark.parametrize(
    "quirk", ["clean", "decimal commas", "all quoted", "NA", "rows of separators", "cp1252"]
)
def test_an_ordinary_large_file_needs_no_second_reading(quirk, save, monkeypatch):
    monkeypatch.setattr(text_file, "SAMPLE_LINES", 9)
    monkeypatch.delattr(text_file, "fill")
    assert_is_birds(read(save(SAME[quirk])))


def test_a_missing_target_lists_the_columns(save):
    with pytest.raises(InputError, match=r"--target.*'length', 'mass', 'island', 'species'"):
        read(save(CLEAN), None)
    with pytest.raises(InputError, match="has a header, so give the name: 'species'"):
        read(save(CLEAN), "3")


def test_a_word_among_numbered_classes_is_a_class_only_if_the_user_says_so(save):
    path = save("x,species\n" + "".join(f"{i / 8},{'123456789X'[i % 10]}\n" for i in range(50)))
    with pytest.raises(InputError, match=r"line 11, .*'X' is not a number.*--task multiclass"):
        read(path)
    assert read(path, task="multiclass").n_outputs == 10


def test_a_dropped_column_may_hold_anything(save):
    dataset = read(save(CLEAN.replace("45.4", "45.4x")), drop=(" LENGTH",))
    assert dataset.settings["drop"] == ("length",)
    assert dataset.split(0, np.float64).train.x[:, 0].tolist() == FRAME["mass"].tolist()


def test_a_stray_cell_does_not_turn_the_first_row_into_a_header(save):
    with pytest.raises(InputError, match="line 1, column '0': 'oops'"):
        read(save("oops,1,2,0\n" + "1.5,2.5,3.5,1\n" * 30), "1")


@pytest.mark.parametrize(
    ("header", "target"), [("0,1,2", "2"), ("400,402,fat", "fat"), ("2018,2019,2020", "2020")]
)
def test_names_may_be_numbers(header, target, save):
    rows = np.random.default_rng(0).normal(size=(20, 3))
    path = save(header + "\n" + pd.DataFrame(rows).to_csv(header=False, index=False))
    train = read(path, target).split(0, np.float64).train
    np.testing.assert_array_equal(np.hstack(train), rows)


@pytest.mark.parametrize(("header", "target"), [("", "2"), ("colour,size,sold\n", "sold")])
def test_a_table_of_text_alone(header, target, save):
    path = save(header + "red,big,yes\nblue,small,no\nred,small,no\n" * 4)
    assert read(path, target).shape(0) == (12, 0, 0, 4)


def test_accents_far_down_a_large_file(save):
    for encoding in ("cp1252", "utf-8"):
        text = "x,species\n" + "1.25000000000000000000000,plain\n" * 40_000 + "2,Adélie\n"
        split = read(save(text.encode(encoding))).split(0, np.float32)
        assert split.preparation.classes == ["Adélie", "plain"]


@pytest.mark.parametrize("shift", range(6))
def test_utf_8_is_utf_8_wherever_a_block_ends(shift, save, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2**18)
    towns = ["Заречное" * 6, "青山区石桥镇" * 6]
    rows = "".join(f"{i % 7},{towns[i % 2]}\n" for i in range(3000))
    split = read(save(f"x,species{' ' * shift}\n{rows}")).split(0, np.float32)
    assert split.preparation.classes == towns


CHINESE = CLEAN.replace("Adélie", "阿德利").replace("species", "种类").replace("Dream", "梦岛")


@pytest.mark.parametrize("encoding", ["gbk", "big5hkscs", "utf-16-le", "iso2022_jp_2"])
def test_a_named_encoding_is_read_and_kept_for_later_files(encoding, save, either_reader):
    text = CHINESE.replace("种类", "物種").replace("梦岛", "夢島")
    path, plain = save(text.encode(encoding)), save(text, "plain.csv")
    expected = read(plain, "物種").split(0, np.float64).train.x
    for later in (path, plain):
        split = read(path, "物種", encoding=encoding, test_data=later).split(0, np.float64)
        stored = Preparation.from_json(json.loads(json.dumps(split.preparation.to_json())))
        assert stored.classes == ["Gentoo", "阿德利"]
        for x in (split.train.x, split.test.x, stored.features(later, np.float64)):
            np.testing.assert_array_equal(x, expected)


def test_the_encoding_is_named_as_the_likely_cause(save):
    path = save(CHINESE.encode("gbk"))
    with pytest.raises(InputError, match=r"has no column '种类'.* not UTF-8.*--encoding gbk"):
        read(path, "种类")
    assert "so it was read as cp1252" in read(path, "mass").describe()
    with pytest.raises(InputError, match=r"is not text in ascii.*--encoding"):
        read(path, "种类", encoding="ascii")


def test_a_named_encoding_outranks_bytes_that_are_utf_8_by_chance(save):
    path = save(CLEAN.replace("Adélie", "女").encode("gbk"))
    assert read(path).split(0, np.float32).preparation.classes == ["Gentoo", "Ů"]
    assert read(path, encoding="gbk").split(0, np.float32).preparation.classes == ["Gentoo", "女"]


NUMBERS = st.floats(-1e30, 1e30) | st.integers(-5000, 5000).map(float)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    rows=st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS), min_size=1, max_size=5),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " ."]),
    header=st.booleans(),
)
def test_what_pandas_writes_comes_back_bit_for_bit(rows, dialect, header, tmp_path_factory):
    frame = pd.DataFrame([(0.5, 0.25, 0.75), *rows], columns=["a", "b", "c"])
    path = tmp_path_factory.getbasetemp() / "numbers.txt"
    frame.to_csv(path, sep=dialect[0], decimal=dialect[1], header=header, index=False)
    train = read(path, "c" if header else 2, task="regression").split(0, np.float64).train
    np.testing.assert_array_equal(np.hstack(train), frame)


def workbook(path, rows, cover=None):
    book = openpyxl.Workbook()
    if cover:
        book.active.append(cover)
    sheet = book.create_sheet("Birds")
    for row in rows:
        sheet.append(row)
    book.save(path)
    return path


ROWS = [list(FRAME), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]


def test_a_table_on_a_later_sheet_under_a_title(tmp_path):
    rows = [["Birds"], [], *([None, *row] for row in ROWS)]
    dataset = read(workbook(tmp_path / "birds.xlsx", rows, cover=["Read me", "first"]))
    assert_is_birds(dataset)
    assert "Skipped 1 line above the table, from 'Birds'" in dataset.describe()


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("tall", "sheet 'Birds', row 14, column 'length': 'tall'"),
        ("=A2+1", "cell A14 has a formula"),
    ],
)
def test_a_bad_cell_in_a_workbook_is_named(cell, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(workbook(tmp_path / "birds.xlsx", [*ROWS, [cell, 1, "Dream", "Gentoo"]]))


def test_a_formula_gives_its_saved_result(tmp_path):
    plain = workbook(tmp_path / "plain.xlsx", ROWS)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(tmp_path / "new.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<v>5700", b"<f>57*100</f><v>5700"))
    assert_is_birds(read(tmp_path / "new.xlsx"))


def test_parquet_and_frames_of_any_dtypes(tmp_path):
    FRAME.to_parquet(tmp_path / "birds.parquet")
    assert_is_birds(read(tmp_path / "birds.parquet"))
    for frame in (FRAME.convert_dtypes(), FRAME.astype(object), GAPS_MARKED):
        assert_is_birds(read(frame))
    assert_is_birds(read(FRAME.convert_dtypes(dtype_backend="pyarrow")))
    assert_is_birds(read(FRAME.astype({"island": "category", "species": "category"})))
    assert_is_birds(read((FRAME.drop(columns="species"), FRAME["species"]), None))
    assert_is_birds(read((FRAME.to_numpy()[:, :3], FRAME["species"].tolist()), None))


def test_npz(tmp_path):
    path, x, y = tmp_path / "data.npz", np.arange(24.0).reshape(12, 2) ** 2, np.arange(12) % 2
    np.savez(path, X=x, y=y)
    assert read(path, None).fingerprint == read((x, y), None).fingerprint
    np.savez_compressed(path, a=x[:, 0], b=x[:, 1], label=y)
    assert read(path, "label").fingerprint == read((x, y), None).fingerprint
    images = np.full((12, 2, 3), 51, np.uint8)
    np.savez(path, x_train=images, y_train=y, x_test=images[:3], y_test=y[:3])
    assert load_dataset(path).split(0, np.float64).test.x.tolist() == [[0.2] * 6] * 3


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_npz_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "data.npz", x=np.array([Trap(tmp_path / "sprung")]), y=[1])
    with pytest.raises(InputError, match="plain arrays"):
        load_dataset(tmp_path / "data.npz")
    assert not (tmp_path / "sprung").exists()


def test_files_that_unpack_without_end_are_refused(save, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_ALLOWANCE", 10**6)
    with pytest.raises(InputError, match="unpacks to over 100 times"):
        read(save(gzip.compress(b"1,2\n" * 10**6)))
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * 4 * 10**6)
    with pytest.raises(InputError, match="unpacks to over 100 times"):
        read(tmp_path / "bomb.xlsx")


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_BYTES", 100, "more than the limit"),
        ("MAX_COLUMNS", 3, r"birds\.csv has 4 columns; the limit is 3\."),
        ("MAX_CELLS", 40, "the limit is 40 cells"),
        ("MAX_COLUMNS", 5, "One-hot encoded.*The widest is 'island', with 4 values"),
    ],
)
def test_limits(limit, value, cause, save, monkeypatch, either_reader):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=cause):
        read(save(CLEAN))
