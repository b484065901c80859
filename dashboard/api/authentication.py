"""Signing in to the API with a personal token."""

from django.contrib.auth.models import User
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from dashboard import accounts


class TokenAuthentication(BaseAuthentication):
    """`Authorization: Bearer TOKEN`. The word `Token` works in place of `Bearer`."""

    def authenticate(self, request: Request) -> tuple[User, None] | None:
        scheme, _, text = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() not in ("bearer", "token"):
            return None
        if user := accounts.user_of_token(text.strip()):
            return user, None
        raise AuthenticationFailed("the token is wrong, or has been revoked")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"
