from mrjobs.jobs.models.job import BadRecord, Job, JobEvent
from mrjobs.jobs.models.node import JoinToken, Node
from mrjobs.jobs.models.task import Attempt, Task

__all__ = ["Attempt", "BadRecord", "Job", "JobEvent", "JoinToken", "Node", "Task"]
