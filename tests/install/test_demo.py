"""What `make demo` runs."""

import re
import signal
import sys
from collections import Counter
from pathlib import Path

import httpx

from tests.support.processes import Background, clean_environment

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_it_counts_words_on_three_nodes_until_ctrl_c(tmp_path):
    command = [sys.executable, EXAMPLES / "demo" / "three_nodes.py", "--folder", tmp_path]
    demo = Background(command, clean_environment(tmp_path / "real"), tmp_path / "log")
    demo.launch()
    try:
        demo.wait_for_line("Ctrl-C")
        link = re.search(r"Dashboard: +(\S+)", demo.log())[1]
        assert httpx.get(link, follow_redirects=True, timeout=60).is_success
    finally:
        demo.end(signal.SIGINT)

    texts = " ".join(path.read_text() for path in EXAMPLES.glob("data/texts/*"))
    [(word, count)] = Counter(texts.split()).most_common(1)
    assert f"{count:6}  {word}\n" in demo.log()
    assert all(f"on node{number}" in demo.log() for number in (1, 2, 3))
    assert demo.wait() == 0
    assert not (tmp_path / "real").exists()
