"""Turns what an administrator typed into a registered platform, filling in what is known of each LMS."""

from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urlsplit

from grader.errors import UnusableInput
from grader.server import platforms
from grader.server.database import Database
from grader.server.platforms import Platform, secure_url

# Each LMS's login, token and key-set addresses. One that starts with a slash is under the issuer.
PRESETS = {
    "d2l": (
        "/d2l/lti/authenticate",
        "https://auth.brightspace.com/core/connect/token",
        "/d2l/.well-known/jwks",
    ),
    "canvas": (
        "https://sso.canvaslms.com/api/lti/authorize_redirect",
        "https://sso.canvaslms.com/login/oauth2/token",
        "https://sso.canvaslms.com/api/lti/security/jwks",
    ),
    "moodle": ("/mod/lti/auth.php", "/mod/lti/token.php", "/mod/lti/certs.php"),
}
CANVAS_ISSUER = "https://canvas.instructure.com"
# Elsewhere the audience of a token request is the token address itself.
AUDIENCES = {PRESETS["d2l"][1]: "https://api.brightspace.com/auth/token"}
ENDPOINTS = ("--auth-url", "--token-url", "--keys-url")


class Wanted(NamedTuple):
    """The options of `grader register`. One that is empty keeps its earlier value, or takes the preset's."""

    lms: str | None
    issuer: str
    client_id: str
    deployments: tuple[str, ...]
    url: str
    endpoints: tuple[str, str, str]
    audience: str


def tool_url(url: str) -> str:
    if not url:
        raise UnusableInput("Give --url, the address at which students' browsers reach the service.")
    parts = urlsplit(secure_url(url, "--url"))
    if parts.path.strip("/") or parts.query or parts.fragment or parts.username:
        raise UnusableInput(f"--url must have no path: give the service a host of its own, not {url!r}.")
    return platforms.origin(url)


def add(database: Database, wanted: Wanted) -> Platform:
    issuer, known = _look_up(database, wanted)
    deployments = tuple(dict.fromkeys((known.deployments if known else ()) + wanted.deployments))
    if not deployments:
        raise UnusableInput("Give --deployment-id too; the LMS shows it once the tool is installed.")
    presets = [
        issuer + each if each.startswith("/") else each for each in PRESETS.get(wanted.lms or "", ("",) * 3)
    ]
    defaults = [known.auth_url, known.token_url, known.keys_url] if known else presets
    urls = {
        name: url or default for name, url, default in zip(ENDPOINTS, wanted.endpoints, defaults, strict=True)
    }
    if missing := [name for name, url in urls.items() if not url]:
        raise UnusableInput(f"Give {' and '.join(missing)}, or --lms to fill them in.")
    auth_url, token_url, keys_url = (secure_url(url, name) for name, url in urls.items())
    usual = known.audience if known and known.token_url == token_url else AUDIENCES.get(token_url, token_url)
    own_url = tool_url(wanted.url or (known.tool_url if known else ""))
    platform = Platform(
        issuer,
        wanted.client_id,
        deployments,
        auth_url,
        token_url,
        keys_url,
        wanted.audience or usual,
        own_url,
    )
    platforms.register(database, platform)
    return platform


def remove(database: Database, wanted: Wanted) -> Platform:
    """Remove the deployments named, or else all of them."""
    _, known = _look_up(database, wanted)
    if not known or set(wanted.deployments) - set(known.deployments):
        raise UnusableInput("No LMS is registered with that issuer, client id and deployment.")
    gone = wanted.deployments or known.deployments
    platform = replace(known, deployments=tuple(each for each in known.deployments if each not in gone))
    platforms.register(database, platform)
    return platform


def _look_up(database: Database, wanted: Wanted) -> tuple[str, Platform | None]:
    issuer = wanted.issuer or (CANVAS_ISSUER if wanted.lms == "canvas" else "")
    if not issuer or not wanted.client_id:
        raise UnusableInput("Give both --issuer and --client-id, as the LMS shows them.")
    if wanted.lms:  # these send no trailing slash, and a pasted address often has one
        issuer = issuer.rstrip("/")
    known = {(each.issuer, each.client_id): each for each in platforms.registered(database)}
    return issuer, known.get((issuer, wanted.client_id))
