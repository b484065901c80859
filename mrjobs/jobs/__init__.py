"""The Django app: what is stored about jobs and nodes, and every way to change it."""
