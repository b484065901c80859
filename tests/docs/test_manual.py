"""The README and the manual: their commands work, their scripts run and their links lead on."""

import csv
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest

import mrjobs
from mrjobs import limits
from mrjobs.protocol.work import BUCKETS
from tests.support.processes import MRJOBS, output_of

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
README = PAGES[0].read_text()
TEXTS = CHECKOUT / "examples" / "data" / "texts"
WORDS = Counter(word for path in TEXTS.iterdir() for word in path.read_text().split())


def scripts(page):
    return re.findall(r"```python\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL)


def readme_command(name):
    return shlex.split(re.search(rf"^mrjobs ({name} .*)", README, re.MULTILINE)[1])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page_and_shows_the_real_example():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in README] == []
    assert (CHECKOUT / "examples" / "wordcount.py").read_text().endswith(scripts("README.md")[0])


def test_the_readmes_run_command():
    assert len(output_of([*MRJOBS, *readme_command("run")], cwd=CHECKOUT).splitlines()) == len(
        WORDS
    )


def test_the_readmes_cluster_commands(start_cluster, tmp_path):
    name, folder = readme_command("up")[-1].split("=")
    cluster = start_cluster(roots=[f"{name}={CHECKOUT / folder}"])
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    assert cluster.cli(*readme_command("submit"), cwd=tmp_path).returncode == 0
    with (tmp_path / "words.csv").open(newline="") as file:
        assert {row["key"]: int(row["value"]) for row in csv.DictReader(file)} == WORDS


@pytest.mark.parametrize(
    ("marker", "files", "expected"),
    [
        ("def map_line", {"": "a b\na"}, [("a", 2), ("b", 1)]),
        (
            "def map_batch",
            {"": "city,year,amount\nOslo,2026,1\nOslo,2026,3\n"},
            [(("Oslo", 2026), {"total": 4.0, "sales": 2, "p95": 2.9})],
        ),
        (
            "job.input",
            {"users": "id,name\n1,first\n2,second\n", "orders": "id,total\n2,5.5\n"},
            [(2, {"name": "second", "total": 5.5})],
        ),
        ("steps = ", {"": "a b\na"}, [("top", [(2, "a"), (1, "b")])]),
    ],
)
def test_the_scripts_in_writing_jobs(marker, files, expected, tmp_path):
    [script] = [script for script in scripts("docs/writing-jobs.md") if marker in script]
    (tmp_path / "job.py").write_text(script)
    paths = {name: tmp_path / f"{name}-input.csv" for name in files}
    for name, text in files.items():
        paths[name].write_text(text)
    unnamed = paths.pop("", [])
    assert list(mrjobs.run(tmp_path / "job.py", unnamed, inputs=paths, debug=True)) == expected


def test_the_stated_limits_are_the_real_ones():
    table = (CHECKOUT / "docs" / "limits.md").read_text()
    stated = [
        int(number.replace(",", "")) * (limits.MB if unit else 1)
        for number, unit in re.findall(r"\| ([\d,]+)( MB)? \|", table)
    ]
    assert stated == [
        limits.SCRIPT_BYTES, limits.ARGS_BYTES, limits.UPLOAD_BYTES, limits.SHIPPED_FILES,
        limits.FILES_PER_JOB,
        limits.TASKS_PER_JOB, BUCKETS, limits.PATTERNS_PER_JOB, limits.PATTERN_CHARACTERS,
        limits.BRACE_ALTERNATIVES, limits.NESTING_DEPTH, limits.COUNTERS_PER_TASK,
        limits.COUNTERS_PER_JOB,
        limits.BAD_RECORDS, limits.MATRIX_BLOCKS, limits.SUBMISSIONS_PER_MINUTE,
    ]  # fmt: skip
