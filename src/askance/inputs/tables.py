"""Streams rows out of and into JSON Lines, CSV and Parquet files."""

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from askance.errors import AskanceError
from askance.inputs.files import replacing

FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "csv", ".parquet": "parquet"}
MAX_TITLE_LINES = 20
MAX_LINE_LENGTH = 10_000_000
PARQUET_READ_ROWS = 1024
PARQUET_WRITE_ROWS = 8192
TYPE_INFERENCE_ROWS = 4096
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
        except ValueError, RecursionError:
            values = None
        if isinstance(values, dict):
            yield Row(values)
        else:
            yield Row({}, f"Line {number} of {path} is not a JSON object.")


def _find_header(path: Path, key: str) -> tuple[int, str, list[str]]:
    """The header is the first line with a cell that reads `key`; the separator is whichever makes it so."""
    titles = list(islice(_lines(path), MAX_TITLE_LINES))
    headers = []
    for number, line in enumerate(titles, 1):
        for delimiter in _DELIMITERS:
            for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True):
                names = [cell.strip() for cell in cells]
                if key in (name.lower() for name in names):
                    headers.append((number, delimiter, names))
    if not headers:
        raise AskanceError(f"{path} has no column named {key}.")
    # The earliest line, split into the most cells.
    number, delimiter, names = min(headers, key=lambda header: (header[0], -len(header[2])))
    lowered = [name.lower() for name in names if name]
    if repeated := [name for name in lowered if lowered.count(name) > 1]:
        raise AskanceError(f"{path} has two columns named {repeated[0]}.")
    return number, delimiter, names


def _named_cells(names: list[str], cells: list[str]) -> dict[str, str]:
    """A cell with no heading is named by its position, unless it is empty."""
    values = {}
    for position, (name, cell) in enumerate(zip_longest(names, cells, fillvalue=""), 1):
        if name or cell.strip():
            values[name or f"column_{position}"] = cell
    return values


def _csv_rows(path: Path, key: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    header_line, delimiter, names = _find_header(path, key)
    lines = islice(_lines(path), header_line, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line
    try:
        for cells in reader:
            line = header_line + reader.line_num
            if not any(cell.strip() for cell in cells) or cells == names:
                continue
            problem = ""
            if any(cell.strip() for cell in cells[len(names) :]):
                advice = f"Quote text that contains {delimiter!r}."
                problem = f"Line {line} of {path} has more cells than the header. {advice}"
            yield Row(_named_cells(names, cells), problem)
    except csv.Error as error:
        raise AskanceError(f"Line {line + 1} of {path} has a misplaced quotation mark: {error}.") from error


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        for batch in pq.ParquetFile(path).iter_batches(PARQUET_READ_ROWS):
            yield from map(Row, batch.to_pylist())
    except pa.ArrowException as error:
        raise AskanceError(f"{path} is not a readable Parquet file: {error}") from error


def read_rows(path: Path, key: str = "question") -> Iterator[Row]:
    kind = table_format(path)
    if not path.is_file():
        raise AskanceError(f"{path} does not exist." if not path.exists() else f"{path} is not a file.")
    if kind == "jsonl":
        return _json_rows(path)
    if kind == "csv":
        return _csv_rows(path, key)
    return _parquet_rows(path)


def column_types(path: Path, key: str = "question") -> dict[str, Any]:
    """Arrow types of a table's columns. A column of mixed types is text."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if table_format(path) == "parquet":
        return {field.name: field.type for field in pq.read_schema(path)}
    types: dict[str, Any] = {}
    for rows in chunks(read_rows(path, key), TYPE_INFERENCE_ROWS):
        for name in dict.fromkeys(name for row in rows for name in row.values):
            try:
                type_so_far = types.get(name, pa.null())
                type_here = pa.array([row.values.get(name) for row in rows]).type
                schemas = [pa.schema({name: type_so_far}), pa.schema({name: type_here})]
                types[name] = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
            except pa.ArrowException, OverflowError, UnicodeError:
                types[name] = pa.string()
    # Parquet cannot hold a struct with no fields.
    return {name: pa.string() if "struct<>" in str(kind) else kind for name, kind in types.items()}


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _escape_surrogates(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def to_json(value: Any) -> str:
    """Strict JSON on one line. A lone surrogate, which UTF-8 cannot hold, stays an escape."""
    return _escape_surrogates(json.dumps(_finite(value), ensure_ascii=False, default=str))


def _text(value: Any) -> str | None:
    if isinstance(value, dict | list | bool):
        return to_json(value)
    return None if value is None else _escape_surrogates(str(value))


def _cell(value: Any) -> str:
    text = _text(value) or ""
    return f"'{text}" if _FORMULA.match(text) else text


def _write_parquet(path: Path, rows: Iterable[dict[str, Any]], columns: dict[str, Any]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    texts = [name for name, kind in columns.items() if kind == pa.string()]
    with pq.ParquetWriter(path, pa.schema(columns)) as writer:
        for chunk in chunks(rows, PARQUET_WRITE_ROWS):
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
