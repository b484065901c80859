"""Forms that check a password, and so must slow down guessing."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.http import HttpRequest

from dashboard import accounts
from mrjobs import wording


@contextmanager
def _one_guess(request: HttpRequest | None, username: str) -> Iterator[None]:
    address = _address(request) if request else ""
    if wait := accounts.begin_sign_in(username, address):
        pause = wording.duration(math.ceil(wait))
        raise forms.ValidationError(f"Too many wrong passwords. Try again in {pause}.")
    yield
    accounts.sign_in_succeeded(username, address)


def _address(request: HttpRequest) -> str:
    # A proxy appends the address it saw; the entries before that are the caller's own claims.
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.MRJOBS_PUBLIC_URL else ""
    return forwarded.rpartition(",")[2].strip() or str(request.META.get("REMOTE_ADDR", ""))


class SignInForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That user name and password do not match.",
    }

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        with _one_guess(self.request, self.cleaned_data["username"]):
            return super().clean()


class AdminSignInForm(SignInForm, AdminAuthenticationForm):
    error_messages = AdminAuthenticationForm.error_messages


class ChangePasswordForm(PasswordChangeForm):
    def __init__(self, request: HttpRequest, data: Any = None) -> None:
        super().__init__(request.user, data)
        self._request = request
        self.fields["old_password"].widget.attrs.pop("autofocus")

    def clean_old_password(self) -> str:
        with _one_guess(self._request, self.user.get_username()):
            return super().clean_old_password()
