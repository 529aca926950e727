"""Decides whether a request may be served, and for whom.

A session's token is never in a URL, where logs and Referer headers would get it. It is in a cookie or, in a
frame that may not have cookies, in the page itself.
"""

from typing import cast
from urllib.parse import urlsplit

from flask import g, request
from werkzeug.exceptions import Forbidden, Unauthorized
from werkzeug.wrappers import Response

from grader.server import platforms, sessions
from grader.server.sessions import Visitor
from grader.server.web import service

SESSION_COOKIE = (
    "session-"  # and the visitor's seat, so that each tab stays with the person whom it was opened for
)
PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")


def admit() -> None:
    """Runs before every view but those of the launch itself."""
    if request.method not in ("GET", "HEAD"):
        require_same_origin()
    if platforms.needs_launch(service().database):
        g.visitor = _launched_visitor()
    elif urlsplit(f"//{request.host}").hostname in platforms.LOOPBACK and not any(
        header in request.headers for header in PROXY_HEADERS
    ):
        g.visitor = Visitor()
    else:  # another site's name that resolves to this machine, or a proxy that publishes it
        raise Forbidden("Until an LMS is registered, this service answers only at localhost.")


def visitor() -> Visitor:
    return cast(Visitor, g.visitor)


def require_same_origin() -> None:
    """Browsers say which site a request comes from. Other clients say nothing, and carry nobody's cookies."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    own = [f"http://{request.host}", *(each.tool_url for each in platforms.registered(service().database))]
    if site not in (None, "same-origin", "none") or (site is None and origin not in (None, *own)):
        raise Forbidden("Pages of other sites cannot post to this service.")


def _launched_visitor() -> Visitor:
    authorization = request.authorization
    token = (authorization and authorization.token) or request.form.get("session") or _cookie_token()
    if not (found := sessions.find(service().database, token)):
        raise Unauthorized("You have no session here, or it has ended. Open the assignment from your course.")
    return found


def _cookie_token() -> str:
    """An address without a seat, as a script may use, will do only if there is one session to mean."""
    prefix, seat = SESSION_COOKIE, request.args.get("seat")
    tokens = [
        token
        for name, token in request.cookies.items()
        if (name == prefix + seat if seat else name.startswith(prefix))
    ]
    return tokens[0] if len(tokens) == 1 else ""


def is_framed() -> bool:
    return request.headers.get("Sec-Fetch-Dest") in ("iframe", "frame")


def token_for_page() -> str:
    """The token, if the page has to carry it because no cookie does."""
    return "" if visitor().token == _cookie_token() else visitor().token


def set_cookie(
    response: Response,
    name: str,
    value: str,
    tool_url: str,
    max_age_s: int | None = None,
    httponly: bool = True,
) -> None:
    """A partitioned cookie, which most browsers keep for a frame even while they block third-party ones.

    It has to be Secure. Browsers accept that over plain HTTP on loopback, but other clients there do not.
    """
    secure = tool_url.startswith("https:") or "Sec-Fetch-Dest" in request.headers
    same_site = "None" if secure else None
    response.set_cookie(
        name, value, max_age_s, secure=secure, httponly=httponly, samesite=same_site, partitioned=secure
    )


def remember_session(response: Response) -> Response:
    set_cookie(response, f"{SESSION_COOKIE}{visitor().seat}", visitor().token, visitor().tool_url)
    return response
