"""A job as submitted: the script, the datasets and every option, already validated."""

import hashlib
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct, field

Format = Literal["text", "csv", "tsv", "jsonl", "parquet"]
TableFormat = Literal["csv", "jsonl", "parquet"]

UNNAMED = ""
"""The input that positional datasets belong to."""


class ReadOptions(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The `--read KEY=VALUE` options. None leaves the choice to the file's name and header."""

    format: Format | None = None
    separator: str | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    errors: Literal["strict", "replace", "ignore", "backslashreplace"] = "strict"
    decimal: Literal[".", ","] | None = None
    na: tuple[str, ...] | None = None
    comment: str | None = None
    skip_rows: Annotated[int, Meta(ge=0)] = 0
    date_format: str | None = None
    quote: Literal['"', "none"] | None = None
    optional: str | tuple[str, ...] = ()  # Declared columns that a file may lack.


class Upload(Struct, frozen=True):
    """A script or a shipped file. Its bytes travel by HTTP, under their SHA-256."""

    name: str
    digest: str
    size: int

    @classmethod
    def of(cls, name: str, content: bytes) -> Self:
        return cls(name, hashlib.sha256(content).hexdigest(), len(content))


class JobSpec(Struct, frozen=True, kw_only=True):
    """Exactly one of `script` and `builtin` is set."""

    script: Upload | None = None
    builtin: str | None = None
    files: tuple[Upload, ...] = ()
    inputs: dict[str, tuple[str, ...]]
    # JSON text, because arguments may hold NaN or integers wider than 64 bits.
    args: str = "{}"
    sides: dict[str, str] = {}
    read: ReadOptions = field(default_factory=ReadOptions)
    modified_since: float | None = None
    split_size: int | None = None
    partition_max: int | None = None
    reducers: int | None = None
    max_bad_records: int = 0
    timeout: float = 3600.0
    memory: int | None = None
    output: str | None = None
    output_format: TableFormat = "parquet"
    name: str = ""
    priority: int = 0
    nodes: tuple[str, ...] = ()
    locality: Literal["prefer", "strict"] = "prefer"
    max_attempts: int = 3
    wait_for_nodes: float = 60.0
    allow_missing: bool = False
    reuse: bool = True

    @property
    def patterns(self) -> tuple[str, ...]:
        """Every input's patterns, each once."""
        return tuple(dict.fromkeys(p for patterns in self.inputs.values() for p in patterns))
