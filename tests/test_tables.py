import csv

import pytest

from askance import AskanceError
from askance.inputs.tables import read_rows, write_rows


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
    assert [bool(row.problem) for row in read(tmp_path, "image,question\na,Red, or blue?\nb,Why?")] == [True, False]
    assert [bool(row.problem) for row in read(tmp_path, '{"question"\n\n{"question": "x"}\n', "a.jsonl")] == [
        True,
        False,
    ]


def test_text_is_no_formula_in_a_spreadsheet(tmp_path):
    write_rows(tmp_path / "out.csv", [{"a": "=1+1", "b": "-1.5", "c": "-2+cmd", "d": "@x"}], "abcd")
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))[1] == ["'=1+1", "-1.5", "'-2+cmd", "'@x"]
