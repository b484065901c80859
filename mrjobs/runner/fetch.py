"""Reading a range of a file from the node that holds it."""

from urllib.parse import urlencode

import msgspec
import xxhash

from mrjobs.errors import InputError
from mrjobs.limits import MB
from mrjobs.protocol.files import Stamp
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.web import CHECKSUM, Damaged, Endpoint, Response, reason_of, receive

LARGEST_RANGE = 8 * MB
NOT_AS_LISTED = 409


def read_range(
    address: str,
    key: str,
    path: str,
    stamp: Stamp,
    offset: int,
    length: int,
    attempt: Attempt | None = None,
) -> bytes:
    """Short only at the end of the file. Raises InputError or Unreachable."""

    def read(response: Response) -> bytes:
        if response.status == NOT_AS_LISTED:
            raise InputError(reason_of(response), path=path)
        return checked_body(response)

    parts, end = [], offset + length
    listed = {"path": path, "stamp": msgspec.json.encode(stamp)}
    for start in range(offset, end, LARGEST_RANGE):
        wanted = min(LARGEST_RANGE, end - start)
        query = urlencode({**listed, "offset": start, "length": wanted})
        parts.append(Endpoint(address, key).call("GET", f"/file?{query}", read, attempt=attempt))
        if len(parts[-1]) < wanted:
            break
    return b"".join(parts)


def checked_body(response: Response) -> bytes:
    if response.status != 200:
        raise Damaged(reason_of(response))
    content = receive(response)
    if xxhash.xxh3_128_hexdigest(content) != response.getheader(CHECKSUM):
        raise Damaged("what arrived does not match its checksum")
    return content
