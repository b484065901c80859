from django.urls import path, re_path

from dashboard.api import (
    builtins,
    datasets,
    index,
    jobs,
    nodes,
    replay,
    results,
    schema,
    tokens,
    trials,
)

_JOB = "jobs/<slug:job_id>/"
_JOB_FILE = r"^jobs/(?P<job_id>[-\w]+)/{}\.(?P<suffix>{})$"
_NODE = r"^nodes/(?P<name>[-\w.]+)/"

app_name = "api"
urlpatterns = [
    path("", index.Index.as_view(), name="root"),
    path("jobs/", jobs.Jobs.as_view(), name="jobs"),
    path(_JOB, jobs.OneJob.as_view(), name="job"),
    path(f"{_JOB}cancel/", jobs.Cancel.as_view(), name="job-cancel"),
    path(f"{_JOB}retry/", jobs.Retry.as_view(), name="job-retry"),
    path(f"{_JOB}tasks/", jobs.Tasks.as_view(), name="job-tasks"),
    path(f"{_JOB}attempts/", jobs.Attempts.as_view(), name="job-attempts"),
    path(f"{_JOB}logs/", jobs.Logs.as_view(), name="job-logs"),
    path(f"{_JOB}spec/", jobs.Spec.as_view(), name="job-spec"),
    path(f"{_JOB}script/", jobs.Script.as_view(), name="job-script"),
    path(f"{_JOB}result/", results.Result.as_view(), name="job-result"),
    re_path(
        _JOB_FILE.format("result", "csv|jsonl|parquet|packed"),
        results.ResultFile.as_view(),
        name="job-result-file",
    ),
    path(f"{_JOB}bad-records/", results.BadRecords.as_view(), name="job-bad-records"),
    re_path(
        _JOB_FILE.format("bad-records", "csv|jsonl"),
        results.BadRecordsFile.as_view(),
        name="job-bad-records-file",
    ),
    path(f"{_JOB}replay/", replay.FailedTask.as_view(), name="job-replay"),
    path(f"{_JOB}replay/input/", replay.FailedInput.as_view(), name="job-replay-input"),
    path(f"{_JOB}uploads/<slug:digest>/", replay.Upload.as_view(), name="job-upload"),
    path("plan/", trials.Plan.as_view(), name="plan"),
    path("sample/", trials.TrySample.as_view(), name="sample"),
    path("builtins/", builtins.Builtins.as_view(), name="builtins"),
    path("datasets/", datasets.Files.as_view(), name="datasets"),
    path("datasets/browse/", datasets.Browse.as_view(), name="browse"),
    path("datasets/preview/", datasets.Preview.as_view(), name="preview"),
    path("nodes/", nodes.Nodes.as_view(), name="nodes"),
    re_path(f"{_NODE}$", nodes.OneNode.as_view(), name="node"),
    re_path(f"{_NODE}drain/$", nodes.Drain.as_view(), name="node-drain"),
    path("join-tokens/", nodes.JoinTokens.as_view(), name="join-tokens"),
    path("join-tokens/<slug:prefix>/", nodes.OneJoinToken.as_view(), name="join-token"),
    path("tokens/", tokens.Tokens.as_view(), name="tokens"),
    path("tokens/<int:token_id>/", tokens.OneToken.as_view(), name="token"),
    path("schema/", schema.Schema.as_view(), name="schema"),
    path("docs/", schema.Docs.as_view(), name="docs"),
    re_path("", index.unknown),
]
