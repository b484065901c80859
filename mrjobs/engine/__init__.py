"""Runs one task: loads the script, maps, shuffles and reduces; and reads a job's result.

Pairs travel as Polars columns. `buffer` and `molds` collect what a script emits, `columns` and
`keys` say how values and keys are held, `shuffle` and `sorting` move them between stages, and
`task` ties these together. `host` and `taskfile` load neither Polars nor NumPy, so a node's agent
can use them.
"""
