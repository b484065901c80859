"""What tests of several folders share: real clusters, waiting without sleeping, public files.

`fixtures` lists the fixtures, which every test can use. `cluster` starts the processes.
"""
