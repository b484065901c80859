"""One round of k-means: the mean of the points nearest to each centre. kmeans.py repeats it.

Arguments, as JSON: `columns`, the coordinates' names, and `centres`, a list of points.
"""

import numpy as np
import polars as pl

from mrjobs import agg, job

CENTRES = np.array(job.args["centres"], dtype=float)

columns = dict.fromkeys(job.args["columns"], float)


def map_batch(frame, emit):
    complete = frame.drop_nulls().drop_nans()
    job.count("incomplete points", len(frame) - len(complete))
    points = complete.to_numpy()
    distances = [((points - centre) ** 2).sum(axis=1) for centre in CENTRES]
    nearest = pl.Series(np.argmin(distances, axis=0))
    emit.frame(complete, key=pl.lit(nearest), value=pl.struct(pl.all()))


reducer = {name: agg.mean.of(name) for name in columns}
