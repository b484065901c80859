import re

import pytest
from django.test import Client

from dashboard import accounts
from tests.pages.records import words

PASSWORD = "correct horse battery"
NEW = {"new_password1": "tangerine staple", "new_password2": "tangerine staple"}


def is_signed_in(browser) -> bool:
    return browser.get("/account/").status_code == 200


def test_signing_in_returns_to_the_page_asked_for_but_never_to_another_site(owner):
    for wanted, reached in (("/nodes/", "/nodes/"), ("https://example.com/", "/")):
        form = {"username": "owner", "password": PASSWORD, "next": wanted}
        assert Client().post("/sign-in/", form).url == reached


@pytest.mark.parametrize("guess_at", ["/sign-in/", "/admin/login/"])
@pytest.mark.parametrize("then_at", ["/sign-in/", "/admin/login/"])
def test_guessing_is_slowed_at_both_doors(client, staff, guess_at, then_at):
    staff.user.set_password(PASSWORD)
    staff.user.save()
    right = {"username": "operator", "password": PASSWORD}
    assert Client().post(then_at, right).status_code == 302
    for _ in range(5):
        assert "Too many" not in client.post(guess_at, right | {"password": "guess"}).text
    assert "Too many wrong passwords" in client.post(then_at, right).text
    assert not is_signed_in(client)


def test_a_link_signs_in_once(owner):
    link = f"/sign-in/{accounts.issue_link(owner.user)}/"
    first, second = Client(), Client()
    first.post(link)
    for open_it in (second.get, second.post):
        assert "has been used already" in words(open_it(link, follow=True))
    assert (is_signed_in(first), is_signed_in(second)) == (True, False)


def test_fetching_a_link_neither_signs_in_nor_uses_it_up(owner):
    link = f"/sign-in/{accounts.issue_link(owner.user)}/"
    previewer, person = Client(), Client()
    assert (previewer.head(link).status_code, previewer.get(link).status_code) == (200, 200)
    person.post(link)
    assert (is_signed_in(previewer), is_signed_in(person)) == (False, True)


def test_changing_a_password_takes_the_old_one_or_a_link(owner, client):
    assert owner.post("/account/password/", NEW | {"old_password": "guess"}).status_code == 200
    client.post(f"/sign-in/{accounts.issue_link(owner.user)}/")
    weak = dict.fromkeys(NEW, "password")
    assert "too common" in client.post("/account/password/", weak).text
    assert client.post("/account/password/", NEW).status_code == 302
    assert (is_signed_in(client), is_signed_in(owner)) == (True, False)
    assert client.post("/account/password/", NEW).status_code == 200  # The link served once.
    assert Client().login(username="owner", password=NEW["new_password1"])


def test_a_token_is_shown_once_and_works_until_revoked(owner):
    token = re.search(r"MRJOBS_TOKEN=(\w+)", owner.post("/account/tokens/", {"label": "x"}).text)[1]
    script = Client(headers={"Authorization": f"Bearer {token}"})
    assert script.get("/api/jobs/").status_code == 200
    assert token not in owner.get("/account/").text
    owner.post(f"/account/tokens/{token[:12]}/revoke/")
    assert script.get("/api/jobs/").status_code == 401


def test_an_open_page_reloads_once_its_session_has_ended(owner):
    owner.post("/sign-out/")
    assert owner.get("/", headers={"HX-Request": "true"})["HX-Refresh"] == "true"
