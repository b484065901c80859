"""k-means on a cluster: a loop that submits one job a round, until no centre moves.

    python examples/kmeans.py 'data/points/*.csv' --columns x y --centres '[[0, 0], [5, 5]]'

The points stay on their nodes. Only the centres travel, as the job's arguments.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import mrjobs

STEP = Path(__file__).with_name("kmeans_step.py")


def kmeans(client, dataset, columns, centres, rounds=50, tolerance=1e-9):
    """The centres that Lloyd's algorithm settles on. A centre with no points stays where it is."""
    centres = np.array(centres, dtype=float)
    for number in range(1, rounds + 1):
        args = {"columns": columns, "centres": centres}
        means = client.submit(STEP, dataset, args=args, name=f"k-means {number}").result()
        moved = centres.copy()
        for index, mean in means:
            moved[index] = [mean[name] for name in columns]
        if np.allclose(moved, centres, rtol=tolerance, atol=0):
            return moved
        centres = moved
    raise RuntimeError(f"the centres were still moving after {rounds} rounds: {centres.tolist()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset")
    parser.add_argument("--columns", nargs="+", required=True, help="the coordinates")
    parser.add_argument("--centres", type=json.loads, required=True, help="where to start, as JSON")
    given = parser.parse_args()
    with mrjobs.Client() as client:
        print(json.dumps(kmeans(client, given.dataset, given.columns, given.centres).tolist()))
