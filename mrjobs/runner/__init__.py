"""Runners: the processes that run users' scripts, and the means to start, feed and watch them.

Inside a runner: `main`, `guard`, `confine`, `isolate`, `host` and `remote`. Outside: `pool` keeps
`process`es warm, and `execute` takes one attempt through one of them, giving it what `supplies`
can get. `wire` is what the two sides say to each other. `machine` puts it together for
`mrjobs run`, as `mrjobs.node` does for a cluster.
"""
