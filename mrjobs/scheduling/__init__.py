"""Pure decisions: events and the time go in, instructions come out. No I/O and no clock.

`scheduler.Scheduler` is the one entry point, driven alike by the coordinator and `mrjobs run`.
A job is first surveyed (`survey`, `dataset`) and cut into tasks (`packing`). Its stages open in
turn (`stages`); waiting tasks (`backlog`) meet free slots (`placement`); reports commit them or
set off recovery (`reports`, `recovery`); `membership` follows the nodes.
"""
