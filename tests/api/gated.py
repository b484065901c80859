"""A map-only job that waits in its first record until the test opens the gate."""

GATED = """
    import os, time
    from mrjobs import job

    def map_line(line, emit):
        while not os.path.exists(job.args["gate"]):
            time.sleep(0.02)
        emit(line, 1)

    reducer = None
"""
