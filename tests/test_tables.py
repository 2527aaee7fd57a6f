import csv

import pytest

from askance import AskanceError
from askance.inputs import tables
from askance.inputs.tables import column_types, read_rows, write_rows


def read(tmp_path, text, name="rows.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return list(read_rows(tmp_path / name))


@pytest.mark.parametrize(
    "text",
    [
        'image,question\na.jpg,"Red, or blue?"\n',
        "\ufeffImage;QUESTION\r\na.jpg;Red, or blue?\r\n;\r\n",
        "My questions\n\nimage\tquestion \n\na.jpg\tRed, or blue?",
        'sep=,\nimage, question,,\na.jpg, "Red, or blue?",,\n',
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    assert [(row.get("image"), row.get("question"), row.problem) for row in read(tmp_path, text)] == [
        ("a.jpg", "Red, or blue?", "")
    ]


@pytest.mark.parametrize(
    "text, encoding, cause",
    [
        ("image,text\na,b", "utf-8", "no column named question"),
        ("question,Question\na,b", "utf-8", "two columns"),
        ("question\nCafé?", "latin-1", "not UTF-8"),
        ('question\n"open\nnext\n', "utf-8", "Line 2.*quotation"),
    ],
)
def test_ambiguous_files_name_the_cause(tmp_path, text, encoding, cause):
    with pytest.raises(AskanceError, match=cause):
        read(tmp_path, text, encoding=encoding)


def test_a_bad_row_spoils_only_itself(tmp_path):
    bad, good = read(tmp_path, "My questions\nimage,question\na,Red, or blue?\nb,Why?")
    assert bad.problem.startswith("Line 3 ")
    assert bad.values == {"image": "a", "question": "Red", "column_3": "or blue?"}
    assert good == tables.Row({"image": "b", "question": "Why?"})


@pytest.mark.parametrize("line", ['{"question"', '["question"]'])
def test_a_line_that_is_no_json_object_spoils_only_itself(tmp_path, line):
    bad, good = read(tmp_path, f'\n{line}\n{{"question": "x"}}\n', "rows.jsonl")
    assert bad.problem.startswith("Line 2 ")
    assert good == tables.Row({"question": "x"})


def test_column_types_hold_for_every_chunk_of_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "TYPE_INFERENCE_ROWS", 1)
    rows = [{"number": 1.5, "mixed": "a", "sparse": 1}, {"number": 1, "mixed": 2, "sparse": None}]
    write_rows(tmp_path / "rows.jsonl", rows, [])
    write_rows(tmp_path / "rows.parquet", rows, column_types(tmp_path / "rows.jsonl"))
    assert [row.values for row in read_rows(tmp_path / "rows.parquet")] == [rows[0], rows[1] | {"mixed": "2"}]


def test_text_is_no_formula_in_a_spreadsheet(tmp_path):
    write_rows(tmp_path / "out.csv", [{"a": "=1+1", "b": "-1.5", "c": "-2+cmd", "d": "@x"}], "abcd")
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))[1] == ["'=1+1", "-1.5", "'-2+cmd", "'@x"]
