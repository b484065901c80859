"""The one process that drives the scheduler: it stores what that decides, then tells the nodes."""
