"""Python's cycle collector, in the processes that run for months."""

import gc


def settle() -> None:
    """Call once start-up is over, so that a collection seldom holds up a job, and not for long."""
    gc.freeze()  # Walking the loaded modules again would take 20 ms each time.
    # A listing makes several objects a file, none of them garbage.
    gc.set_threshold(5000, 5, 10)
