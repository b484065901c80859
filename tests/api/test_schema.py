"""The OpenAPI description is whole and true, and nothing it lets one send is a server error."""

import re

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from dashboard.api.urls import urlpatterns

EXAMPLES = 10


def test_the_schema_is_valid_and_names_every_address(owner, tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=str(tmp_path / "schema"))
    described = owner.get("/api/schema/").json()["paths"]
    assert len(described) == len({route.name for route in urlpatterns} - {None, "schema", "docs"})


def test_the_docs_load_nothing_from_elsewhere(owner):
    assets = re.findall(r'(?:src|href)="([^"]+)"', owner.get("/api/docs/").content.decode())
    assert len(assets) >= 2
    for asset in assets:
        assert asset.startswith("/static/")
        assert owner.get(asset).status_code == 200


@pytest.mark.django_db(transaction=True)
def test_no_request_is_a_server_error(owner, settings):
    owner.user.is_staff = owner.user.is_superuser = True
    owner.user.save()
    settings.ALLOWED_HOSTS = ["localhost", "testserver"]
    schema = schemathesis.openapi.from_dict(owner.get("/api/schema/").json())
    schema.app = WSGIHandler()
    operations = [each.ok() for each in schema.get_all_operations()]
    assert len(operations) > 30
    job = owner.submit()
    for operation in operations:
        if operation.label != "DELETE /api/tokens/{token_id}/":  # It would revoke our own.
            try_out(operation, owner.token, job)


def try_out(operation, token, job):
    cases = operation.as_strategy() | operation.as_strategy(GenerationMode.NEGATIVE)

    @seed(1)
    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def check(case):
        if "job_id" in case.path_parameters:
            case.path_parameters["job_id"] = job
        if isinstance(case.query.get("wait"), int | float | str):
            del case.query["wait"]  # No coordinator will end the job.
        case.call_and_validate(
            headers={"Authorization": f"Bearer {token}"},
            checks=[not_a_server_error, response_schema_conformance],
        )

    check()
