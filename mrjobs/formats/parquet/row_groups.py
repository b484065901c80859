"""Where a Parquet file's row groups lie, which Polars does not tell. Thrift reads the footer."""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from thrift.protocol.TBase import TBase
from thrift.protocol.TCompactProtocol import TCompactProtocolAccelerated
from thrift.Thrift import TException, TType
from thrift.transport.TTransport import TMemoryBuffer

from mrjobs import limits
from mrjobs.formats import sizes


class ColumnChunk(NamedTuple):
    name: str  # Of the top-level column it is part of.
    start: int
    size: int
    unpacked_size: int
    is_int96: bool  # A timestamp as Spark, Hive and Impala write it.
    is_interval: bool
    is_uuid: bool


class RowGroup(NamedTuple):
    first_row: int
    rows: int
    chunks: list[ColumnChunk]

    def only(self, names: Container[str]) -> "RowGroup":
        return self._replace(chunks=[chunk for chunk in self.chunks if chunk.name in names])


def _struct(**fields: tuple[int, int, Any]) -> list[Any]:
    """A Thrift struct with only these fields, each given as (id, type, type's arguments)."""
    by_id = {id_: (id_, kind, name, inner, None) for name, (id_, kind, inner) in fields.items()}
    spec = tuple(by_id.get(id_) for id_ in range(max(by_id, default=0) + 1))
    return [type("Struct", (TBase,), {"thrift_spec": spec, **dict.fromkeys(fields)}), spec]


# The names and numbers are those of parquet.thrift.
_INT96 = 3
_INTERVAL = 21
_COLUMN_METADATA = _struct(
    type=(1, TType.I32, None),
    path_in_schema=(3, TType.LIST, (TType.STRING, "UTF8", False)),
    total_uncompressed_size=(6, TType.I64, None),
    total_compressed_size=(7, TType.I64, None),
    data_page_offset=(9, TType.I64, None),
    dictionary_page_offset=(11, TType.I64, None),
)
_COLUMN_CHUNK = _struct(meta_data=(3, TType.STRUCT, _COLUMN_METADATA))
_ROW_GROUP = _struct(
    columns=(1, TType.LIST, (TType.STRUCT, _COLUMN_CHUNK, False)), num_rows=(3, TType.I64, None)
)
_LOGICAL_TYPE = _struct(UUID=(14, TType.STRUCT, _struct()))
_SCHEMA_ELEMENT = _struct(
    num_children=(5, TType.I32, None),
    converted_type=(6, TType.I32, None),
    logicalType=(10, TType.STRUCT, _LOGICAL_TYPE),
)
_FILE_METADATA = _struct(
    schema=(2, TType.LIST, (TType.STRUCT, _SCHEMA_ELEMENT, False)),
    row_groups=(4, TType.LIST, (TType.STRUCT, _ROW_GROUP, False)),
)


def read_row_groups(footer: bytes) -> list[RowGroup]:
    """Raises ValueError if the footer is damaged."""
    metadata = _FILE_METADATA[0]()
    groups, first_row = [], 0
    try:
        limit = len(footer)
        metadata.read(TCompactProtocolAccelerated(TMemoryBuffer(footer), limit, limit))
        leaves = [element for element in metadata.schema[1:] if not element.num_children]
        for group in metadata.row_groups:
            chunks = [_chunk(c.meta_data, leaves[i]) for i, c in enumerate(group.columns)]
            groups.append(RowGroup(first_row, group.num_rows, chunks))
            first_row += group.num_rows
    except (TException, EOFError, TypeError, AttributeError, LookupError, OverflowError) as error:
        raise ValueError("its footer is damaged") from error
    return groups


def slices(groups: list[RowGroup]) -> Iterator[tuple[int, int]]:
    """Runs of rows of a bounded size: small row groups are joined, and huge ones cut."""
    first, count = groups[0].first_row, 0
    for group in groups:
        # A page may hold millions of equal values in a few bytes, and each takes 16 in memory.
        unpacked = sum(chunk.unpacked_size for chunk in group.chunks)
        row_bytes = max(unpacked // group.rows, 16 * len(group.chunks), 1)
        most = max(sizes.PARQUET_BYTES // row_bytes, 1)
        if count and (count + group.rows > most or first + count != group.first_row):
            yield first, count
            count = 0
        first = first if count else group.first_row
        count += group.rows
        while count > most:
            yield first, most
            first, count = first + most, count - most
    yield first, count


def byte_ranges(groups: list[RowGroup]) -> list[tuple[int, int]]:
    """The bytes that the groups' columns take, joined across gaps not worth a round trip."""
    ranges: list[tuple[int, int]] = []
    for start, size in sorted((c.start, c.size) for group in groups for c in group.chunks):
        if ranges and start <= ranges[-1][1] + 64 * limits.KB:
            ranges[-1] = ranges[-1][0], max(ranges[-1][1], start + size)
        else:
            ranges.append((start, start + size))
    return ranges


def _chunk(column: Any, leaf: Any) -> ColumnChunk:
    start = min(column.dictionary_page_offset or column.data_page_offset, column.data_page_offset)
    packed, unpacked = int(column.total_compressed_size), int(column.total_uncompressed_size)
    return ColumnChunk(
        column.path_in_schema[0],
        start,
        packed,
        unpacked,
        is_int96=column.type == _INT96,
        is_interval=leaf.converted_type == _INTERVAL,
        is_uuid=leaf.logicalType is not None and leaf.logicalType.UUID is not None,
    )
