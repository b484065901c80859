"""Signing in and out, and a person's own password and API tokens."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from dashboard import accounts
from dashboard.forms.accounts import ChangePasswordForm, SignInForm
from dashboard.models import ApiToken
from dashboard.views.common import signed_in, user_of
from mrjobs.jobs.submission import may_run_scripts

# A link is how someone who forgot their password gets back in, so it stands in for the old one.
_CAME_BY_LINK = "came-by-link"

sign_in = LoginView.as_view(
    template_name="dashboard/sign_in.html",
    authentication_form=SignInForm,
    redirect_authenticated_user=True,
)
sign_out = LogoutView.as_view()


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def sign_in_by_link(request: HttpRequest, code: str) -> HttpResponse:
    """Previewers and prefetchers fetch links too, so only the page's own POST uses one up."""
    if request.method != "POST" and accounts.link_works(code):
        return render(request, "dashboard/sign_in_link.html")
    if request.method == "POST" and (user := accounts.redeem_link(code)):
        login(request, user)
        request.session[_CAME_BY_LINK] = True
        return redirect("jobs")
    messages.error(request, "That sign-in link has been used already, or has expired.")
    return redirect("sign-in")


@signed_in
@require_safe
def account(request: HttpRequest) -> HttpResponse:
    return _page(request)


@signed_in
@require_POST
def set_password(request: HttpRequest) -> HttpResponse:
    form = _password_form(request, request.POST)
    if not form.is_valid():
        return _page(request, form=form)
    update_session_auth_hash(request, form.save())
    request.session.pop(_CAME_BY_LINK, None)
    messages.success(request, "Your password is set. Other browsers have been signed out.")
    return redirect("account")


@signed_in
@require_POST
def create_token(request: HttpRequest) -> HttpResponse:
    # Shown in this response, since a redirect would have to store it somewhere unhashed.
    _, text = accounts.issue_token(user_of(request), request.POST.get("label", "").strip())
    return _page(request, new_token=text)


@signed_in
@require_POST
def revoke_token(request: HttpRequest, prefix: str) -> HttpResponse:
    accounts.revoke_token(get_object_or_404(ApiToken, user=request.user, prefix=prefix))
    messages.success(request, f"The token {prefix}… no longer works.")
    return redirect("account")


def _password_form(request: HttpRequest, data: Any = None) -> "SetPasswordForm[Any]":
    user = user_of(request)
    if user.has_usable_password() and not request.session.get(_CAME_BY_LINK):
        return ChangePasswordForm(request, data)
    return SetPasswordForm(user, data)


def _page(request: HttpRequest, **extra: Any) -> HttpResponse:
    context = {
        "form": _password_form(request),
        "tokens": ApiToken.objects.filter(user=user_of(request), revoked_at=None),
        "may_run_scripts": may_run_scripts(request.user),
        "server": request.build_absolute_uri("/").rstrip("/"),
    }
    return render(request, "dashboard/account.html", context | extra)
