"""Which of a Parquet file's columns a script gets, and where each one's values come from."""

from collections.abc import Sequence
from urllib.parse import unquote

import polars as pl

from mrjobs.errors import InputError
from mrjobs.formats.cells import Column
from mrjobs.formats.columns import find_column, is_optional, lacking
from mrjobs.formats.faults import Faults
from mrjobs.formats.parquet.extensions import meaning, uuid_text
from mrjobs.formats.parquet.row_groups import ColumnChunk
from mrjobs.formats.parquet.schema import Schema
from mrjobs.protocol.spec import ReadOptions

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Selection:
    """`chunks` are those of any one row group: they tell the types that Polars does not."""

    def __init__(
        self, path: str, schema: Schema, chunks: Sequence[ColumnChunk], faults: Faults
    ) -> None:
        self.stored: set[str] = set()  # The file's names for the columns chosen so far.
        self._path = path
        self._schema = schema
        self._names = list(schema)
        self._intervals = {chunk.name for chunk in chunks if chunk.is_interval}
        self._uuids = {chunk.name for chunk in chunks if chunk.is_uuid}
        self._faults = faults

    def choose(self, columns: Sequence[Column], read: ReadOptions) -> list[pl.Expr]:
        """The declared columns or, if there are none, all that the file has."""
        if not columns:
            return [self._take(place, object).alias(name) for place, name in enumerate(self._names)]
        try:
            return [self._declared(column, read).alias(column.name) for column in columns]
        except InputError:
            raise
        except ValueError as error:  # A name that fits several columns.
            raise self._faults.error(str(error)) from None

    def _declared(self, column: Column, read: ReadOptions) -> pl.Expr:
        place = find_column(column.name, self._names)
        if place is None or self._names[place] in self.stored:
            return pl.repeat(self._unstored(column.name, read), pl.len())
        return self._take(place, column.kind)

    def _take(self, place: int, kind: type) -> pl.Expr:
        name = self._names[place]
        self.stored.add(name)
        if name in self._intervals:
            raise self._refusal(name, "holds intervals")
        try:
            values = meaning(pl.nth(place), self._schema[name])
        except ValueError as error:
            raise self._refusal(name, str(error)) from None
        is_uuid = name in self._uuids and not self._schema[name].is_nested()
        return uuid_text(values) if is_uuid and kind is str else values

    def _refusal(self, name: str, problem: str) -> InputError:
        return self._faults.error(
            f"column {name!r} {problem}, which cannot be read; declare `columns` without it"
        )

    def _unstored(self, name: str, read: ReadOptions) -> str | None:
        """The value, in every row, of a declared column that the file lacks."""
        folders = _folder_values(self._path)
        if (place := find_column(name, list(folders))) is not None:
            return list(folders.values())[place]
        if is_optional(name, read):
            return None
        raise self._faults.error(f"there is no column {name!r}; {lacking(name, self._names)}")


def _folder_values(path: str) -> dict[str, str | None]:
    """The columns that Spark, Hive and Arrow leave out of a file under `year=2026/`."""
    named = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(name): None if value == _HIVE_NULL else unquote(value)
        for name, equals, value in named
        if equals
    }
