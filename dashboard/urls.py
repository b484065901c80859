"""The dashboard's addresses."""

from django.urls import include, path, re_path

from dashboard.api.health import healthz
from dashboard.views import account, datasets, flower, job, jobs, new_job, nodes, result

_JOB = [
    path("", job.job, name="job"),
    path("table/", result.table, name="result-table"),
    path("chart/", result.chart, name="result-chart"),
    path("attempts/", job.attempts, name="attempts"),
    path("attempts/<slug:attempt_id>/", job.attempt, name="attempt"),
    path("bad-records/", job.bad_records, name="bad-records"),
    path("edit/", new_job.new_job, name="job-edit"),
    path("cancel/", jobs.cancel, name="job-cancel"),
    path("retry/", jobs.retry, name="job-retry"),
    path("delete/", jobs.delete, name="job-delete"),
]
_NODE = [
    path("drain/", nodes.drain, name="node-drain"),
    path("forget/", nodes.forget, name="node-forget"),
]

urlpatterns = [
    path("", jobs.jobs, name="jobs"),
    path("jobs/new/", new_job.new_job, name="job-new"),
    path("jobs/<slug:job_id>/", include(_JOB)),
    path("nodes/", nodes.nodes, name="nodes"),
    path("nodes/token/", nodes.create_join_token, name="join-token"),
    re_path(r"^nodes/(?P<name>[A-Za-z0-9._-]+)/", include(_NODE)),
    path("datasets/", datasets.folder, name="datasets"),
    path("datasets/file/", datasets.file, name="dataset-file"),
    path("datasets/matches/", datasets.matches, name="dataset-matches"),
    path("account/", account.account, name="account"),
    path("account/password/", account.set_password, name="password"),
    path("account/tokens/", account.create_token, name="token-create"),
    path("account/tokens/<slug:prefix>/revoke/", account.revoke_token, name="token-revoke"),
    path("sign-in/", account.sign_in, name="sign-in"),
    path("sign-in/<str:code>/", account.sign_in_by_link, name="sign-in-link"),
    path("sign-out/", account.sign_out, name="sign-out"),
    path("flower/", flower.flower, name="flower"),
    path("flower/<path:path>", flower.flower, name="flower"),
    path("healthz", healthz, name="healthz"),
]
