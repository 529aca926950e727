"""LTI 1.3 messages: starting a login, verifying a launch, and answering a deep-linking request.

pylti1p3 checks the messages and builds the answers. The token itself is verified with PyJWT, because
pylti1p3's own launch flow needs cookies and has no clock leeway, `azp` check or single-use nonce.
"""

import hashlib
import secrets
import time
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlencode, urlsplit

import jwt
from itsdangerous import BadData, URLSafeTimedSerializer
from pylti1p3.deep_link import DeepLink
from pylti1p3.deep_link_resource import DeepLinkResource
from pylti1p3.exception import LtiException
from pylti1p3.lineitem import LineItem
from pylti1p3.message_validators.deep_link import DeepLinkMessageValidator
from pylti1p3.message_validators.resource_message import ResourceMessageValidator
from werkzeug.exceptions import BadGateway, BadRequest, Unauthorized

from grader.errors import UnusableInput
from grader.judge.assignment import Assignment
from grader.reports.text import printable
from grader.server import platforms
from grader.server.database import Database
from grader.server.platforms import Platform, ToolKey

LTI = "https://purl.imsglobal.org/spec/lti/claim/"
DEEP_LINKING = "https://purl.imsglobal.org/spec/lti-dl/claim/"
GRADES = "https://purl.imsglobal.org/spec/lti-ags/claim/endpoint"

LOGIN_LIFETIME_S = 600
PICKER_LIFETIME_S = 4 * 3600
LEEWAY_S = 30  # for the platform's clock


class Refused(Unauthorized):
    def __init__(self, reason: str) -> None:
        super().__init__(f"The launch was refused: {reason}. Open the assignment again from your course.")


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


class Login(NamedTuple):
    """A login under way. It travels, signed, as `state`, so that a stranger's request stores nothing."""

    platform: Platform
    nonce: str  # the digest of a secret that only the browser that began the login holds
    storage_target: str  # the platform's frame that can keep that secret, if it offers one


@dataclass(frozen=True)
class Launch:
    """What a verified launch says."""

    platform: Platform
    deployment: str
    sub: str
    label: str  # the institution's id for this person, if the LMS tells it
    name: str
    roles: frozenset[str]
    course: str
    resource: str
    title: str
    assignment: str
    lineitem: str
    lineitems: str
    scopes: list[str]
    deep_linking: Any  # the request's settings; None in an ordinary launch


class Protocol:
    def __init__(self, database: Database, key: ToolKey) -> None:
        self._database = database
        self._key = key
        self._states = URLSafeTimedSerializer(key.private_pem, salt="login")
        self._tickets = URLSafeTimedSerializer(key.private_pem, salt="picker")
        self._key_sets: dict[str, jwt.PyJWKClient] = {}

    def begin(self, parameters: dict[str, str]) -> tuple[Login, str, str]:
        """The login, the browser's secret, and the platform's address to send the browser to."""
        platform = self._platform_for(parameters)
        secret = secrets.token_urlsafe()
        login = Login(platform, digest(secret), parameters.get("lti_storage_target", ""))
        query: dict[str, str] = {
            "scope": "openid",
            "response_type": "id_token",
            "response_mode": "form_post",
            "prompt": "none",
            "client_id": platform.client_id,
            "redirect_uri": platform.launch_url,
            "state": self._states.dumps([platform.id, login.nonce, login.storage_target]),
            "nonce": login.nonce,
            **{name: parameters[name] for name in ("login_hint", "lti_message_hint") if name in parameters},
        }
        return (
            login,
            secret,
            platform.auth_url + ("&" if "?" in platform.auth_url else "?") + urlencode(query),
        )

    def _platform_for(self, parameters: dict[str, str]) -> Platform:
        issuer, client_id = parameters.get("iss"), parameters.get("client_id")
        if not issuer or not parameters.get("login_hint"):
            raise BadRequest(
                "An LTI login needs `iss` and `login_hint`. Open the assignment from your course."
            )
        found = [
            platform
            for platform in platforms.registered(self._database)
            if platform.issuer == issuer and client_id in (None, "", platform.client_id)
        ]
        if len(found) > 1:
            found = [each for each in found if parameters.get("lti_deployment_id") in each.deployments]
        if len(found) != 1:
            raise BadRequest(
                f"No single LMS is registered with issuer {issuer!r} and client id {client_id!r}."
            )
        return found[0]

    def resume(self, state: str) -> Login:
        try:
            platform_id, nonce, storage_target = self._states.loads(state, max_age=LOGIN_LIFETIME_S)
        except BadData as error:
            raise Refused("its login is unknown or too old") from error
        if not (platform := platforms.find(self._database, platform_id)):
            raise Refused("this LMS is no longer registered")
        return Login(platform, nonce, storage_target)

    def verify(self, login: Login, secret: str, id_token: str) -> Launch:
        """Check everything about a launch, and use up its nonce."""
        if digest(secret) != login.nonce:
            raise Refused("it was not started in this browser, or it was already used")
        claims = self._decode(login.platform, id_token)
        if claims["nonce"] != login.nonce:
            raise Refused("its nonce belongs to another login")
        try:
            launch = _read(login.platform, claims)
        except (LtiException, UnusableInput) as error:
            raise Refused(str(error).rstrip(".")) from error
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise Refused("one of its claims is missing or malformed") from error
        now = time.time()
        with self._database.transaction():
            self._database.run("DELETE FROM nonces WHERE expires < ?", now)
            expires = now + 2 * LOGIN_LIFETIME_S
            if not self._database.run("INSERT OR IGNORE INTO nonces VALUES (?, ?)", login.nonce, expires):
                raise Refused("it was already used")
        return launch

    def _decode(self, platform: Platform, id_token: str) -> dict[str, Any]:
        if platform.keys_url not in self._key_sets:
            self._key_sets[platform.keys_url] = jwt.PyJWKClient(
                platform.keys_url, headers={"User-Agent": platforms.USER_AGENT}, timeout=platforms.TIMEOUT_S
            )
        try:
            key = self._key_sets[platform.keys_url].get_signing_key_from_jwt(id_token)
            claims = jwt.decode(
                id_token,
                key.key,
                algorithms=["RS256"],
                audience=platform.client_id,
                issuer=platform.issuer,
                leeway=LEEWAY_S,
                options={"require": ["exp", "iat", "nonce", "sub"]},
            )
        except (jwt.PyJWKClientConnectionError, OSError, ValueError) as error:
            raise BadGateway(
                f"The LMS's keys at {platform.keys_url} could not be read. Try again."
            ) from error
        except jwt.PyJWTError as error:
            raise Refused(f"its token is not valid ({error})") from error
        shared = isinstance(claims["aud"], list) and len(claims["aud"]) > 1
        if claims.get("azp", None if shared else platform.client_id) != platform.client_id:
            raise Refused("it was issued to another tool")
        return claims

    def picker_ticket(self, launch: Launch) -> str:
        """Lets its holder answer this deep-linking request. Canvas refuses an answer signed 5 minutes ago."""
        return self._tickets.dumps([launch.platform.id, launch.deployment, launch.deep_linking])

    def deep_link(self, ticket: str, assignment: Assignment) -> tuple[str, str]:
        """The platform's address, and the signed answer that places this assignment there with a column."""
        try:
            platform_id, deployment, settings = self._tickets.loads(ticket, max_age=PICKER_LIFETIME_S)
        except BadData as error:
            raise Refused("this list of assignments is too old") from error
        platform = platforms.find(self._database, platform_id)
        if not platform or deployment not in platform.deployments:
            raise Refused("this LMS is no longer registered")
        column = LineItem().set_score_maximum(assignment.max_score).set_label(assignment.title)
        item = DeepLinkResource().set_url(platform.launch_url).set_title(assignment.title)
        item.set_custom_params({"assignment": assignment.id})
        if settings.get("accept_lineitem") not in (False, "false"):
            item.set_lineitem(column.set_resource_id(assignment.id))
        link = DeepLink(self._key.registration(platform), deployment, settings)
        message = {name: value for name, value in link.get_message_jwt([item]).items() if value is not None}
        message["nonce"] = secrets.token_urlsafe()  # the library's holds this machine's MAC address
        return settings["deep_link_return_url"], str(link.encode_jwt(message))  # type: ignore[no-untyped-call]


def _read(platform: Platform, claims: dict[str, Any]) -> Launch:
    def text(claim: str, field: str = "") -> str:
        value = (claims.get(claim) or {}).get(field) if field else claims.get(claim)
        return "" if value is None else str(value).encode(errors="backslashreplace").decode()

    picking = DeepLinkMessageValidator().can_validate(claims)
    validator = DeepLinkMessageValidator() if picking else ResourceMessageValidator()
    if not validator.can_validate(claims):
        raise Refused("this tool does not take that type of message")
    validator.validate(claims)
    deployment, target = text(LTI + "deployment_id"), text(LTI + "target_link_uri")
    if deployment not in platform.deployments:
        raise Refused(f"deployment {deployment!r} is not registered")
    if (target or not picking) and platforms.origin(target) != platform.tool_url:
        raise Refused(f"it is addressed to {target!r}, and this tool is at {platform.tool_url}")
    settings = claims[DEEP_LINKING + "deep_linking_settings"] if picking else None
    if settings:
        platforms.secure_url(settings["deep_link_return_url"], "its return address")
    resource, course = text(LTI + "resource_link", "id"), text(LTI + "context", "id")
    name = text("name") or f"{text('given_name')} {text('family_name')}".strip() or text("email")
    titles = text(LTI + "context", "title"), text(LTI + "resource_link", "title")
    in_address = parse_qs(urlsplit(target).query).get("assignment", [""])[0]
    return Launch(
        platform=platform,
        deployment=deployment,
        sub=text("sub"),
        label=printable(_substituted(text(LTI + "lis", "person_sourcedid")) or text("sub")),
        name=printable(name),
        roles=frozenset(map(str.strip, claims[LTI + "roles"])),
        course=f"context:{course}" if course else f"link:{resource}",  # links without a course share nothing
        resource=resource,
        title=printable(": ".join(filter(None, titles))),
        assignment=(text(LTI + "custom", "assignment") or in_address).strip(),
        lineitem=text(GRADES, "lineitem"),
        lineitems=text(GRADES, "lineitems"),
        scopes=[str(scope) for scope in (claims.get(GRADES) or {}).get("scope") or []],
        deep_linking=settings,
    )


def _substituted(value: str) -> str:
    """An LMS that has no value for a variable sends its name, such as `$Person.sourcedId`."""
    return "" if value.startswith("$") else value
