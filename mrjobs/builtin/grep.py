"""Find the lines that match a pattern. The key is the file, and the value the line."""

import re
from typing import Any

from mrjobs import UsageError, agg, job


def is_on(name: str) -> bool:
    return str(job.args.get(name)).lower() == "true"


def compiled(pattern: str) -> re.Pattern[str]:
    try:
        flags = re.IGNORECASE if is_on("ignore_case") else re.NOFLAG
        return re.compile(re.escape(pattern) if is_on("fixed") else pattern, flags)
    except re.error as error:
        raise UsageError(
            f"pattern is not a regular expression: {error}. For plain text, add --arg fixed=true"
        ) from None


search = compiled(str(job.args.get("pattern", ""))).search
INVERT = is_on("invert")
COUNT = is_on("count")

reuse = True
reducer = agg.count if COUNT else None


def map_line(line: str, emit: Any) -> None:
    if (search(line) is None) is INVERT:
        emit(job.file, None if COUNT else line)
