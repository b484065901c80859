"""Status codes and 95th-percentile latency for each endpoint, from access logs.

    mrjobs run examples/access_logs.py examples/data/logs

Lines are in the common log format, followed by the seconds that the request took.
"""

import re

from mrjobs import agg

REQUEST = re.compile(r'"\w+ ([^ ?]+)\S* HTTP/[\d.]+" (\d{3}) .* ([\d.]+)$')

key_names = ("endpoint",)
reuse = True  # Tomorrow's run on a cluster reads only the logs that changed.


def map_line(line, emit):
    match = REQUEST.search(line)
    if not match:
        raise ValueError("not a request")  # --max-bad-records sets such lines aside.
    endpoint, status, seconds = match.groups()
    emit(endpoint, {"status": status, "seconds": float(seconds)})


reducer = {
    "requests": agg.count,
    "statuses": agg.counts.of("status"),
    "p95_seconds": agg.quantile(0.95).of("seconds"),
}
