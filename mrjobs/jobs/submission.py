"""Accepting a job."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.utils import timezone
from msgspec.structs import replace

from mrjobs import builtin, limits
from mrjobs.errors import MrjobsError, UsageError
from mrjobs.jobs import store
from mrjobs.jobs.models import Job
from mrjobs.jobs.models.fields import encode
from mrjobs.protocol.spec import JobSpec
from mrjobs.storage.patterns import is_literal, normalise

_DATASET_LABEL_LENGTH = 500
_OUTPUT_BYTES = 1000


class Conflict(MrjobsError):
    """The request is well formed, but does not fit the present state."""


class TooManyJobs(MrjobsError):
    pass


def may_run_scripts(user: Any) -> bool:
    return bool(user.has_perm("jobs.run_script"))


def admit(owner: Any, spec: JobSpec) -> JobSpec:
    """Check that `owner` may run `spec` on the cluster, and put its paths in normal form."""
    spec = builtin.prepare(spec)
    # A shipped module could stand in for one that a built-in imports, so it counts as a script.
    if (spec.script or spec.files) and not may_run_scripts(owner):
        raise PermissionDenied(
            "you may run built-in jobs only; an administrator can give you the permission "
            "'Can run their own scripts'"
        )
    inputs = {name: _normal(patterns, "datasets") for name, patterns in spec.inputs.items()}
    sides = {name: _normal((path,), "sides")[0] for name, path in spec.sides.items()}
    output = spec.output and _normal((spec.output,), "output")[0]
    if output and (not is_literal(output) or len(output.encode()) > _OUTPUT_BYTES):
        raise UsageError("the output must be one folder's path, without wildcards", "output")
    return replace(spec, inputs=inputs, sides=sides, output=output)


def is_trusted(owner: Any, spec: JobSpec) -> bool:
    return bool(owner.is_superuser) or not (spec.script or spec.files)


def submit(
    owner: Any, spec: JobSpec, uploads: Mapping[str, bytes], idempotency_key: str = ""
) -> tuple[Job, bool]:
    """Store a job and wake the coordinator. Returns it, and False if the key had made it before."""
    spec = admit(owner, spec)
    job = _new_job(owner, spec, idempotency_key)
    try:
        _check_rate(owner)
        store.keep_uploads(uploads)
        with transaction.atomic():
            job.save(force_insert=True)
    except (TooManyJobs, IntegrityError) as refusal:
        # Repeats are rare, so one is looked for only when it might be the reason.
        if earlier := _repeat_of(owner, spec, idempotency_key):
            return earlier, False
        if isinstance(refusal, TooManyJobs):
            raise
        raise UsageError(f"another job is writing to {spec.output}", "output") from None
    transaction.on_commit(lambda: store.courier().wake(job.id))
    return job, True


def _normal(patterns: tuple[str, ...], field: str) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(map(normalise, patterns)))
    except UsageError as error:
        raise UsageError(str(error), field) from None


def _repeat_of(owner: Any, spec: JobSpec, key: str) -> Job | None:
    earlier = Job.objects.filter(owner=owner, idempotency_key=key).first() if key else None
    # An age such as `36h` gives a new moment each time it is read.
    if earlier and replace(earlier.spec, modified_since=spec.modified_since) != spec:
        raise Conflict(f"that idempotency key was used for a different job, {earlier.id}")
    return earlier


def _check_rate(owner: Any) -> None:
    recent = Job.objects.filter(owner=owner, created_at__gt=timezone.now() - timedelta(minutes=1))
    if recent.count() >= limits.SUBMISSIONS_PER_MINUTE:
        raise TooManyJobs(f"you may submit {limits.SUBMISSIONS_PER_MINUTE:,} jobs a minute")


def _new_job(owner: Any, spec: JobSpec, idempotency_key: str) -> Job:
    program = spec.script.name if spec.script else str(spec.builtin)
    return Job(
        owner=owner,
        name=spec.name or program,
        program=program,
        dataset=" ".join(spec.patterns)[:_DATASET_LABEL_LENGTH],
        trusted=is_trusted(owner, spec),
        output=spec.output or "",
        idempotency_key=idempotency_key,
        spec_data=encode(spec),
    )
