from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db.models import F
from django.utils import timezone

from dashboard import accounts
from dashboard.models import ApiToken, SignInFailures, SignInLink
from mrjobs.errors import MrjobsError

pytestmark = pytest.mark.django_db


def test_the_first_administrator_is_made_once_and_has_no_password():
    first = accounts.first_administrator()
    assert first.is_superuser and not first.has_usable_password()
    assert accounts.first_administrator() == first


def test_a_demoted_admin_is_not_promoted_again():
    User.objects.create_user("admin")
    with pytest.raises(MrjobsError, match="createsuperuser"):
        accounts.first_administrator()


def test_a_token_is_shown_once_and_stored_hashed(owner):
    made = owner.post("/api/tokens/", {"label": "laptop"}).json()
    assert accounts.user_of_token(made["token"]) == owner.user
    assert made["token"] not in str(list(ApiToken.objects.values()))
    assert made["token"].encode() not in owner.get("/api/tokens/").content


def test_a_token_stops_working_when_its_owner_revokes_it(owner, outsider, staff):
    address = f"/api/tokens/{owner.user.api_tokens.get().id}/"
    assert [other.delete(address).status_code for other in (outsider, staff)] == [404, 404]
    assert owner.delete(address).status_code == 204
    assert owner.get("/api/jobs/").status_code == 401


def test_a_deactivated_user_has_no_way_in(owner):
    code = accounts.issue_link(owner.user)
    User.objects.update(is_active=False)
    assert owner.get("/api/jobs/").status_code == 401
    assert accounts.redeem_link(code) is None


def test_using_a_token_again_writes_nothing(owner, django_assert_num_queries):
    accounts.user_of_token(owner.token)
    assert owner.user.api_tokens.get().last_used_at
    with django_assert_num_queries(1):
        assert accounts.user_of_token(owner.token) == owner.user


def test_a_link_works_once_and_not_after_it_expires(owner):
    code = accounts.issue_link(owner.user)
    assert [accounts.redeem_link(code), accounts.redeem_link(code)] == [owner.user, None]
    code = accounts.issue_link(owner.user)
    SignInLink.objects.update(expires_at=timezone.now())
    assert accounts.redeem_link(code) is None


def pass_time(seconds):
    SignInFailures.objects.update(last_at=F("last_at") - timedelta(seconds=seconds))


def test_guesses_are_slowed_more_and_more_but_neighbours_are_not():
    assert [accounts.begin_sign_in("owner", "10.0.0.1") for _ in range(5)] == [0] * 5
    assert 0 < accounts.begin_sign_in("OWNER", "10.0.0.1") <= 5
    assert accounts.begin_sign_in("owner", "10.0.0.2") == 0
    assert accounts.begin_sign_in("other", "10.0.0.1") == 0
    pass_time(5)
    assert accounts.begin_sign_in("owner", "10.0.0.1") == 0
    pass_time(5)
    assert accounts.begin_sign_in("owner", "10.0.0.1") > 0


def test_guesses_at_one_name_from_many_addresses_are_slowed():
    waits = [accounts.begin_sign_in("owner", f"10.0.0.{host}") for host in range(21)]
    assert not any(waits[:20]) and waits[20]


def test_signing_in_rightly_is_never_slowed():
    for _ in range(60):
        assert accounts.begin_sign_in("owner", "10.0.0.1") == 0
        accounts.sign_in_succeeded("owner", "10.0.0.1")
