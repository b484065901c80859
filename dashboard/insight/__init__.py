"""What a job's attempts say about it: where the time went, and why it failed."""
