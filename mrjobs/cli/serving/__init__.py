"""The server's processes: how each one runs, and how `mrjobs up` keeps them running."""
