"""CSV and TSV.

`layout` reads the top of a file, `chunks` walks a split, and each chunk is parsed by `bulk`
(Polars) if that can vouch for it, and otherwise by `rows` (Python's `csv`), which is the
definition of what the file means and the only one to report faults.
"""
