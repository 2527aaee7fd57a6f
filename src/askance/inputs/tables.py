"""Streams rows out of and into JSON Lines, CSV and Parquet files."""

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from askance.errors import AskanceError
from askance.inputs.files import replacing

FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "csv", ".parquet": "parquet"}
MAX_TITLE_LINES = 20
MAX_LINE_LENGTH = 10_000_000
_DELIMITERS = ",;\t|"
# A spreadsheet would run such a cell as a formula.
_FORMULA = re.compile(r"\s*[=@]|\s*[+-](?![\d.,]*(?:[eE][+-]?\d+)?$)|[\t\r]")


def _heading(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


@dataclass(frozen=True, slots=True)
class Row:
    values: dict[str, Any]
    problem: str = ""  # why this row alone cannot be used

    def get(self, column: str) -> Any:
        """Whatever the header's case. An empty cell is None."""
        value = self.values.get(column)
        if value is None:
            value = next((value for name, value in self.values.items() if _heading(name) == column), None)
        return None if isinstance(value, str) and not value.strip() else value


def table_format(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise AskanceError(f"{path} must end in .jsonl, .csv, .tsv or .parquet.")
    return FORMATS[path.suffix.lower()]


def chunks(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            while line := file.readline(MAX_LINE_LENGTH):
                if len(line) == MAX_LINE_LENGTH:
                    raise AskanceError(f"{path} has a line of over {MAX_LINE_LENGTH:,} characters.")
                yield line
        except UnicodeDecodeError as error:
            raise AskanceError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _json_rows(path: Path) -> Iterator[Row]:
    for number, line in enumerate(_lines(path), 1):
        if not line.strip():
            continue
        try:
            values = json.loads(line)
        except (ValueError, RecursionError):
            values = None
        yield Row(values) if isinstance(values, dict) else Row({}, f"Line {number} of {path} is not a JSON object.")


def _find_header(path: Path, key: str) -> tuple[int, str, list[str]]:
    """The header is the first line with a cell that reads `key`; the separator is whichever makes it so."""
    titles = list(islice(_lines(path), MAX_TITLE_LINES))
    found = [
        (number, delimiter, cells)
        for number, line in enumerate(titles, 1)
        for delimiter in _DELIMITERS
        for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        if key in (cell.strip().lower() for cell in cells)
    ]
    if not found:
        raise AskanceError(f"{path} has no column named {key}.")
    number, delimiter, cells = min(found, key=lambda header: (header[0], -len(header[2])))
    names = [cell.strip() for cell in cells]
    lowered = [name.lower() for name in names if name]
    if repeated := [name for name in lowered if lowered.count(name) > 1]:
        raise AskanceError(f"{path} has two columns named {repeated[0]}.")
    return number, delimiter, names


def _csv_rows(path: Path, key: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    header, delimiter, names = _find_header(path, key)
    reader = csv.reader(islice(_lines(path), header, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    last = header
    try:
        for cells in reader:
            last = header + reader.line_num
            if not any(cell.strip() for cell in cells) or cells == names:
                continue
            cells += [""] * (len(names) - len(cells))
            named = ((names[n] if n < len(names) else "", n, cell) for n, cell in enumerate(cells))
            values = {name or f"column_{n + 1}": cell for name, n, cell in named if name or cell.strip()}
            extra = any(cell.strip() for cell in cells[len(names) :])
            problem = f"Line {last} of {path} has more cells than the header. Quote text that contains {delimiter!r}."
            yield Row(values, problem if extra else "")
    except csv.Error as error:
        raise AskanceError(f"Line {last + 1} of {path} has a misplaced quotation mark: {error}.") from error


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        for batch in pq.ParquetFile(path).iter_batches(1024):
            yield from map(Row, batch.to_pylist())
    except pa.ArrowException as error:
        raise AskanceError(f"{path} is not a readable Parquet file: {error}") from error


def read_rows(path: Path, key: str = "question") -> Iterator[Row]:
    kind = table_format(path)
    if not path.is_file():
        raise AskanceError(f"{path} does not exist." if not path.exists() else f"{path} is not a file.")
    return _json_rows(path) if kind == "jsonl" else _csv_rows(path, key) if kind == "csv" else _parquet_rows(path)


def column_types(path: Path, key: str = "question") -> dict[str, Any]:
    """Arrow types of a table's columns. A column of mixed types is text."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if table_format(path) == "parquet":
        return {field.name: field.type for field in pq.read_schema(path)}
    types: dict[str, Any] = {}
    for rows in chunks(read_rows(path, key), 4096):
        for name in dict.fromkeys(name for row in rows for name in row.values):
            try:
                seen = [types.get(name, pa.null()), pa.array([row.values.get(name) for row in rows]).type]
                types[name] = pa.unify_schemas([pa.schema({name: t}) for t in seen], promote_options="permissive")[
                    0
                ].type
            except (pa.ArrowException, OverflowError, UnicodeError):
                types[name] = pa.string()
    return {name: pa.string() if "struct<>" in str(kind) else kind for name, kind in types.items()}


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(value: Any) -> str:
    """Strict JSON on one line. A lone surrogate, which UTF-8 cannot hold, stays an escape."""
    return json.dumps(_finite(value), ensure_ascii=False, default=str).encode(errors="backslashreplace").decode()


def _text(value: Any) -> str | None:
    if isinstance(value, dict | list | bool):
        return to_json(value)
    return None if value is None else str(value).encode(errors="backslashreplace").decode()


def _cell(value: Any) -> str:
    text = _text(value) or ""
    return f"'{text}" if _FORMULA.match(text) else text


def _write_parquet(path: Path, rows: Iterable[dict[str, Any]], columns: dict[str, Any]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    texts = [name for name, kind in columns.items() if kind == pa.string()]
    with pq.ParquetWriter(path, pa.schema(columns)) as writer:
        for chunk in chunks(rows, 8192):
            typed = [row | {name: _text(row.get(name)) for name in texts} for row in chunk]
            writer.write_table(pa.Table.from_pylist(typed, pa.schema(columns)))


def write_rows(path: Path, rows: Iterable[dict[str, Any]], columns: Sequence[str] | dict[str, Any]) -> None:
    """`columns` gives Arrow types as well, for Parquet; without them they are inferred from all the rows."""
    kind = table_format(path)
    with replacing(path) as scratch:
        if kind == "parquet":
            if not isinstance(columns, dict):
                import pyarrow as pa

                rows = list(rows)
                columns = {name: pa.array([row.get(name) for row in rows]).type for name in columns}
            _write_parquet(scratch, rows, columns)
            return
        with scratch.open("w", encoding="utf-8", newline="") as file:
            if kind == "jsonl":
                file.writelines(to_json(row) + "\n" for row in rows)
            else:
                writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
                writer.writerow(map(_cell, columns))
                writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
