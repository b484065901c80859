"""The process that one contender lives in: `python -m benchmarks.worker SIDE`.

Each line of input names a function of `benchmarks.sides.SIDE`, which is timed here, so that what
it costs to send an answer to the harness counts for nobody.
"""

import gc
import json
import os
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

from benchmarks.answers import Reported, digest


def _serve(side: str, request: dict[str, Any], replies: TextIO) -> dict[str, Any]:
    try:
        function = getattr(import_module(f"benchmarks.sides.{side}"), request["function"])
        gc.collect()
        began = time.perf_counter()
        answer = function(Path(request["folder"]), **request["options"])
        seconds = time.perf_counter() - began
    finally:
        print("done", file=replies, flush=True)
    if isinstance(answer, Reported):
        return answer._asdict()
    wanted = request["check"] and answer is not None
    return {"seconds": seconds, "digest": digest(answer) if wanted else None}


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Peers print.
    for line in sys.stdin:
        try:
            reply = _serve(sys.argv[1], json.loads(line), replies)
        except Exception:
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
