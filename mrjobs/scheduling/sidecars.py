"""Finds the `FILE.mtd` that says how to read a matrix, on whichever node or store it is."""

from mrjobs.protocol.work import Failure
from mrjobs.scheduling.dataset import Dataset
from mrjobs.scheduling.plans import Request
from mrjobs.scheduling.questions import Unanswerable
from mrjobs.storage.roots import is_url, without_credentials

SIDE = "mtd"


def patterns_for(request: Request) -> list[str]:
    """Where sidecars could be: first beside the dataset, then in it, and beside its folder."""
    if not request.reads_sidecar or SIDE in request.spec.sides:
        return []
    patterns = []
    for pattern in request.spec.patterns:
        path, mark, query = pattern.partition("?") if is_url(pattern) else (pattern, "", "")
        path = path.rstrip("/")
        folder = path.rpartition("/")[0]
        is_in_folder = folder.count("/") > 2 if is_url(pattern) else folder.strip("./")
        places = [path, f"{path}/*", *([folder] if is_in_folder else [])]
        patterns += [f"{place}.mtd{mark}{query}" for place in places]
    return patterns


def as_side(request: Request, dataset: Dataset) -> dict[str, str]:
    """The dataset's own sidecar as a side input. Any other might not speak for all of it."""
    patterns = patterns_for(request)
    found = dataset.matching(patterns) if patterns else []
    if not found:
        return {}
    if len(request.spec.patterns) == 1 and [file.path for file in found] == [_shown(patterns[0])]:
        return {SIDE: patterns[0]}
    problem = f"a SystemDS sidecar says how to read this; add --side {SIDE}={found[0].path}"
    raise Unanswerable(Failure("input", problem))


def _shown(pattern: str) -> str:
    return without_credentials(pattern).removeprefix("./")
