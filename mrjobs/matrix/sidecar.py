"""Apache SystemDS's `FILE.mtd`: JSON that says how to read the CSV beside it."""

import msgspec
from msgspec import Struct, field

from mrjobs.errors import InputError
from mrjobs.protocol.spec import ReadOptions

SUFFIX = ".mtd"

# SystemDS writes several strings as one, with a middle dot between them.
_NA_SEPARATOR = "·"


class Sidecar(Struct, frozen=True):
    """The fields that concern reading, with SystemDS's defaults. A size of -1 is unknown."""

    format: str = "csv"
    rows: int = -1
    cols: int = -1
    sep: str | None = None
    header: bool = False
    fill: bool = True
    default: float = 0.0
    na_strings: tuple[str, ...] | str | None = field(default=None, name="naStrings")

    @classmethod
    def parse(cls, text: bytes, path: str) -> "Sidecar":
        try:
            sidecar = msgspec.json.decode(text.decode("utf-8-sig"), type=cls, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"not a valid SystemDS sidecar: {error}", path=path) from None
        if sidecar.format != "csv":
            raise InputError(
                f"the sidecar describes the SystemDS format {sidecar.format!r}, and only 'csv' "
                'can be read; write the matrix with format="csv"',
                path=path,
            )
        return sidecar

    @property
    def shape(self) -> tuple[int | None, int | None]:
        return self.rows if self.rows >= 0 else None, self.cols if self.cols >= 0 else None

    @property
    def empty_cell(self) -> float | None:
        return self.default if self.fill else None

    def completes(self, read: ReadOptions) -> ReadOptions:
        """`read`, with what it leaves open taken from the sidecar."""
        na = self.na_strings
        na = tuple(na.split(_NA_SEPARATOR)) if isinstance(na, str) else na
        return msgspec.structs.replace(
            read,
            header=self.header if read.header is None else read.header,
            separator=self.sep if read.separator is None else read.separator,
            na=(na or None) if read.na is None else read.na,
        )
