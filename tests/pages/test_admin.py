import re

from django.contrib.auth.models import User
from django.test import Client

from dashboard import accounts
from mrjobs.jobs import nodes
from mrjobs.jobs.models import Job, JoinToken, Node
from mrjobs.jobs.submission import may_run_scripts
from tests.pages.records import store_attempt, store_job, store_node, words


def act(browser, model, action, *rows):
    form = {"action": action, "_selected_action": [row.pk for row in rows]}
    return browser.post(f"/admin/{model}/", form, follow=True)


def test_actions_go_through_the_services_and_report_their_refusals(owner, staff):
    running, done = store_job(owner, "running"), store_job(owner)
    attempt = store_attempt(running, state="running")
    text = words(act(staff, "jobs/job", "cancel", running, done))
    assert "Cancelled: 1." in text
    assert f"{done.id} cannot be cancelled" in text
    attempt.refresh_from_db()
    assert attempt.state == "cancelled"
    act(staff, "jobs/job", "retry", running, done)
    assert dict(Job.objects.values_list("id", "state")) == {
        running.id: "queued",
        done.id: "succeeded",
    }
    act(staff, "jobs/task", "cancel", attempt.task)
    assert "cancelled by operator" in Job.objects.get(state="failed").error


def test_a_retry_goes_by_the_owners_rights_wherever_it_is_asked_for(owner, staff):
    script = store_job(owner, "failed")
    assert staff.post(f"/api/jobs/{script.id}/retry/").json()["state"] == "queued"
    staff.post(f"/jobs/{script.id}/cancel/")
    owner.user.user_permissions.clear()
    assert "built-in jobs only" in words(staff.post(f"/jobs/{script.id}/retry/", follow=True))
    builtin = store_job(owner, "failed", script="wordcount", seconds=200)
    text = words(act(staff, "jobs/job", "retry", script, builtin))
    assert "Retried: 1." in text
    assert "built-in jobs only" in text
    assert Job.objects.active().get() == builtin


def test_nodes_are_drained_and_tokens_revoked(owner, staff):
    act(staff, "jobs/node", "drain", store_node())
    assert Node.objects.get().drain_requested
    token, text = accounts.issue_token(owner.user)
    act(staff, "dashboard/apitoken", "revoke", token)
    assert accounts.user_of_token(text) is None
    nodes.issue_token()
    act(staff, "jobs/jointoken", "revoke", JoinToken.objects.get())
    assert JoinToken.objects.get().revoked_at


def test_not_even_an_administrator_edits_adds_or_deletes_the_clusters_rows(owner, administrator):
    job = store_job(owner, "running")
    attempt = store_attempt(job)
    for row in (job, attempt.task, attempt, store_node(), accounts.issue_token(owner.user)[0]):
        base = f"/admin/{row._meta.app_label}/{row._meta.model_name}"
        assert administrator.get(f"{base}/{row.pk}/change/").status_code == 200
        assert "delete_selected" not in administrator.get(f"{base}/").text
        for rest in (f"{row.pk}/change", f"{row.pk}/delete", "add"):
            assert administrator.post(f"{base}/{rest}/", {"state": "failed"}).status_code == 403


def test_a_job_lists_its_tasks_and_is_found_by_its_id_or_owner(owner, staff):
    job = store_job(owner)
    attempt = store_attempt(job)
    store_attempt(store_job(staff, script="wordcount"))
    assert attempt.task_id in staff.get(f"/admin/jobs/job/{job.id}/change/").text
    for model, term, row in (
        ("job", job.id, job),
        ("job", "owner", job),
        ("attempt", job.id, attempt),
    ):
        assert list(staff.get(f"/admin/jobs/{model}/?q={term}").context["cl"].result_list) == [row]


def test_an_administrator_grants_scripts_and_makes_links(outsider, staff, administrator):
    def may():
        return may_run_scripts(User.objects.get(username="outsider"))

    assert act(staff, "auth/user", "allow_scripts", outsider.user).status_code == 403
    assert not may()
    act(administrator, "auth/user", "allow_scripts", outsider.user)
    assert may()
    act(administrator, "auth/user", "forbid_scripts", outsider.user)
    assert not may()
    answer = act(administrator, "auth/user", "make_links", outsider.user)
    link = re.search(r"/sign-in/\w+/", answer.text)[0]
    assert Client().post(link, follow=True).context["user"] == outsider.user


def test_an_administrator_cannot_lock_themselves_out(administrator):
    form = {"username": "root", "date_joined_0": "2027-01-01", "date_joined_1": "00:00"}
    address = f"/admin/auth/user/{administrator.user.pk}/change/"
    assert administrator.post(address, form).status_code == 302
    assert User.objects.filter(is_active=True, is_staff=True, is_superuser=True).exists()
