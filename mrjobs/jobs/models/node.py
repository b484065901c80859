"""The hosts of the cluster, and the tokens that let one join."""

import msgspec
from django.db import models
from django.db.models import Q
from django.utils import timezone

from mrjobs.broker import node_queue
from mrjobs.jobs.models.fields import AnyTextField, decode
from mrjobs.protocol.messages import NodeInfo, Vitals


class Node(models.Model):
    class State(models.TextChoices):
        ONLINE = "online"
        DRAINING = "draining"
        OFFLINE = "offline"

    name = models.CharField(primary_key=True, max_length=100)
    state = models.CharField(max_length=10, choices=State, default=State.OFFLINE)
    note = AnyTextField(blank=True, help_text="Why it takes no work, if it takes none.")
    running = models.PositiveIntegerField(default=0, help_text="Slots in use.")
    identity = models.CharField(max_length=100)
    process = models.CharField(max_length=100, blank=True)
    incarnation = models.BigIntegerField(help_text="Goes up each time the node joins.")
    drain_requested = models.BooleanField(default=False)
    joined_at = models.DateTimeField(default=timezone.now)
    seen_at = models.DateTimeField(default=timezone.now)
    info_data = models.BinaryField()
    vitals_data = models.BinaryField(null=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.CheckConstraint(
                name="node_state_is_known", condition=Q(state__in=("online", "draining", "offline"))
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def queue(self) -> str:
        return node_queue(self.name)

    @property
    def info(self) -> NodeInfo:
        return msgspec.msgpack.decode(self.info_data, type=NodeInfo)

    @property
    def vitals(self) -> Vitals:
        return decode(self.vitals_data, Vitals) or Vitals()


class JoinToken(models.Model):
    label = models.CharField(max_length=200, blank=True)
    prefix = models.CharField(max_length=12, help_text="The token's start, to tell it by.")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return f"{self.prefix}… {self.label}".strip()
