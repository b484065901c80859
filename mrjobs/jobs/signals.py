"""Hooks for other Django apps."""

from django.dispatch import Signal

job_finished = Signal()
"""Sent with `job` after it is stored as succeeded, failed or cancelled; again after each retry."""
