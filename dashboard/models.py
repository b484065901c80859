"""What signing in needs besides users. Secrets are stored only as their SHA-256."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from mrjobs.jobs.models.fields import AnyTextField


class ApiToken(models.Model):
    """A personal token: whoever holds it acts as its user in the REST API."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="api_tokens")
    label = AnyTextField(blank=True)
    prefix = models.CharField(max_length=12, help_text="The token's start, to tell it by.")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True, blank=True, help_text="To within an hour.")
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-created_at"]
        verbose_name = "API token"

    def __str__(self) -> str:
        return f"{self.prefix}… {self.label}".strip()


class SignInLink(models.Model):
    """Signs its user in without a password. It is deleted when used."""

    digest = models.CharField(primary_key=True, max_length=64, editable=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"sign-in link for {self.user}"


class SignInFailures(models.Model):
    """The recent tries that did not succeed, for one name, one address, or the two together."""

    # Hashed, because people type their password into the name field.
    digest = models.CharField(primary_key=True, max_length=64, editable=False)
    count = models.PositiveIntegerField(default=0)
    last_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        verbose_name_plural = "sign-in failures"

    def __str__(self) -> str:
        return f"{self.count} failed sign-ins"
