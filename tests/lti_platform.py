"""An LMS on loopback, built on the independent `lti1p3platform`, with real platforms' stricter rules added.

A broken rule is answered with an error and noted in `violations`, which must be empty on leaving.
"""

import functools
import html
import json
import logging
import re
import threading
import time
import uuid
from datetime import datetime
from urllib.parse import urlencode

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from flask import Flask, request
from lti1p3platform.ltiplatform import LTI1P3PlatformConfAbstract
from lti1p3platform.message_launch import LTIAdvantageMessageLaunchAbstract
from lti1p3platform.oidc_login import OIDCLoginAbstract
from lti1p3platform.registration import Registration
from lti1p3platform.request import Request
from lti1p3platform.score import UpdateScoreStatus
from lti1p3platform.service_connector import AssignmentsGradesService
from werkzeug.serving import make_server

LTI = "https://purl.imsglobal.org/spec/lti/claim/"
GRADES = "https://purl.imsglobal.org/spec/lti-ags/claim/endpoint"
SCOPE = "https://purl.imsglobal.org/spec/lti-ags/scope/"
MEMBERSHIP = "http://purl.imsglobal.org/vocab/lis/v2/membership"
LEARNER, INSTRUCTOR = MEMBERSHIP + "#Learner", MEMBERSHIP + "#Instructor"
CANVAS = "https://canvas.instructure.com/lti/submission"
AUDIENCE = "urn:example:token-audience"  # as on D2L, it is not the token address
OUT_OF = 7  # so that scores are rescaled and rounded

# The platform's side of LTI platform storage, in the frame that the login names.
STORAGE = """<script>
const kept = new Map();
addEventListener("message", ({data, origin, source}) => {
  if (data.subject === "lti.put_data") kept.set(origin + data.key, data.value);
  const value = kept.get(origin + data.key);
  const answer = {subject: data.subject + ".response", message_id: data.message_id, key: data.key};
  source.postMessage(value ? {...answer, value} : {...answer, error: {code: "key_not_found"}}, origin);
});
</script>"""


@functools.cache
def key(name):
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class _Registration(Registration):
    @functools.cache  # noqa: B019
    def get_kid(self):  # the library would parse the private key for every token
        return self.get_jwks()[0]["kid"]


class _Configuration(LTI1P3PlatformConfAbstract):
    def init_platform_config(self, registration):
        self._registration = registration

    def get_registration_by_params(self, **_):
        return self._registration


class _Request(Request):
    def build_metadata(self, request):
        return {
            "method": request.method,
            "form_data": request.form.to_dict(),
            "get_data": request.args.to_dict(),
            "headers": request.headers,
            "json": request.get_json(silent=True),
        }


class _Login(OIDCLoginAbstract):
    def set_lti_message_hint(self, hint):
        self._lti_message_hint = hint

    def get_redirect(self, url):
        return url


class _Launch(LTIAdvantageMessageLaunchAbstract):
    def render_launch_form(self, launch_data):
        return launch_data


class _Grades(AssignmentsGradesService):
    find_lineitem = update_lineitem = delete_lineitem = None  # the tool has no use for them

    def __init__(self, platform):
        super().__init__(_Request(request), platform.configuration(), f"{platform.url}/lineitems")
        self.platform = platform

    def find_lineitems(self, **_):
        return {"content": self.platform.columns, "has_next": False}

    def create_lineitem(self, item):
        assert item["label"] and item["scoreMaximum"] > 0
        self.platform.columns.append({**item, "id": self.platform.lineitem(item["resourceLinkId"])})
        return self.platform.columns[-1]

    def update_score(self, line_item_id, score):
        assert request.content_type == "application/vnd.ims.lis.v1.score+json"
        assert request.args.to_dict() == {"type_id": "7"}, "the line item's query string must be kept"
        assert (score["activityProgress"], score["gradingProgress"]) == ("Completed", "FullyGraded")
        assert 0 <= score["scoreGiven"] <= score["scoreMaximum"], "a post without a score clears the grade"
        assert re.fullmatch(r"[-\d]+T[:\d]+\.\d+(Z|[-+]\d\d:\d\d)", score["timestamp"])
        earlier = self.platform.posts.setdefault((line_item_id, score["userId"]), [])
        seconds = [int(datetime.fromisoformat(each["timestamp"]).timestamp()) for each in [*earlier, score]]
        assert seconds == sorted(set(seconds)), "timestamps must increase in whole seconds"
        earlier.append(score)
        place, platform = (line_item_id, score["userId"]), self.platform
        # Canvas ignores such a score whenever there is any, the tool's own included, and still answers 200.
        is_ignored = score.get(CANVAS, {}).get("prioritize_non_tool_grade") and place in platform.grades
        if not is_ignored and place not in platform.locked:
            share = score["scoreGiven"] / score["scoreMaximum"] - platform.deductions.get(place, 0)
            platform.grades[place] = round(OUT_OF * share, 2)
        return UpdateScoreStatus.SUCCESS

    def get_results(self, line_item_id, user_id, type_id):
        grade = self.platform.grades.get((line_item_id, user_id))
        result = {"userId": user_id, "resultScore": grade, "resultMaximum": OUT_OF}
        return {"content": [] if grade is None else [result], "has_next": False}


class Platform:
    """It is at `localhost` and the tool at 127.0.0.1, which browsers take for different sites."""

    def __init__(self, tool_url, client_id="client-1"):
        self.tool_url, self.client_id = tool_url, client_id
        self.posts = {}  # (line item, user) -> the scores taken
        self.grades, self.deductions, self.locked = {}, {}, set()  # by the same key; what the gradebook shows
        self.columns, self.placed, self.violations, self.referers = [], [], [], []
        self.intercept = lambda request: None  # a test's own answer, in place of the platform's
        self._launches, self._assertions = {}, set()
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server("127.0.0.1", 0, self._app(), threaded=True)
        self.url = f"http://localhost:{self._server.port}"
        public = (
            key("platform")
            .public_key()
            .public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
        )
        self.registration = (
            _Registration()
            .set_iss(self.url)
            .set_client_id(client_id)
            .set_deployment_id("deployment-1")
            .set_oidc_login_url(f"{tool_url}/lti/login")
            .set_launch_url(f"{tool_url}/lti/launch")
            .set_deeplink_launch_url(f"{tool_url}/lti/launch")
            .set_tool_key_set_url(f"{tool_url}/lti/jwks")
            .set_platform_public_key(public.decode())
            .set_platform_private_key(key("platform"))
        )

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        assert not self.violations, self.violations

    def configuration(self):
        return _Configuration(registration=self.registration)

    def options(self):
        """What `grader register` is told."""
        return [
            *("--url", self.tool_url, "--issuer", self.url, "--client-id", self.client_id),
            *("--deployment-id", "deployment-1", "--deployment-id", "deployment-2", "--audience", AUDIENCE),
            *("--auth-url", f"{self.url}/auth", "--token-url", f"{self.url}/token"),
            *("--keys-url", f"{self.url}/jwks"),
        ]

    def lineitem(self, link):
        return f"{self.url}/lineitems/{link}?type_id=7"

    def scores(self, user, link="link-1"):
        return [post["scoreGiven"] for post in self.posts.get((link, user), [])]

    def login_url(self, user, roles=(LEARNER,), course="course-1", link="link-1", pick=False, claims=None):
        """Where a click on the activity sends the browser. Each allows one launch, as on Moodle."""
        hint = uuid.uuid4().hex
        self._launches[hint] = user, list(roles), course, link, pick, claims or {}
        login = _Login(None, self.configuration())
        login.set_lti_message_hint(hint)
        return login.initiate_login(user)

    def course_url(self, user, storage=False, **launch):
        """A course page with the tool in a frame."""
        source = self.login_url(user, **launch) + ("&lti_storage_target=storage" if storage else "")
        return f"{self.url}/course?{urlencode({'source': source})}"

    def _authorize(self):
        fixed = {
            "scope": "openid",
            "response_type": "id_token",
            "response_mode": "form_post",
            "prompt": "none",
        }
        assert fixed.items() <= request.args.to_dict().items()
        assert request.args["redirect_uri"] == f"{self.tool_url}/lti/launch"
        user, roles, course, link, pick, claims = self._launches.pop(request.args["lti_message_hint"])
        assert request.args["login_hint"] == user
        launch = _Launch(_Request(request), self.configuration())
        launch.set_user_data(user, roles, full_name=user.title())
        launch.set_launch_context_claim(course, context_title="Neural Networks")
        if pick:
            launch.set_dl(f"{self.url}/placed", extra_data="opaque-data")
        else:
            launch.set_resource_link_claim(link, title="Homework 1")
            launch.set_ags(f"{self.url}/lineitems", self.lineitem(link))
        launch.set_extra_claims(claims)
        data = launch.lti_launch()
        inputs = "".join(f'<input type="hidden" name="{n}" value="{data[n]}">' for n in ("id_token", "state"))
        script = "<script>document.forms[0].submit()</script>"
        return f'<form method="post" action="{data["launch_url"]}">{inputs}</form>{script}'

    def _token(self):
        answer = self.configuration().get_access_token(request.form.to_dict())  # verifies the signature
        assert request.form["client_assertion_type"].endswith(":client-assertion-type:jwt-bearer")
        claims = jwt.decode(request.form["client_assertion"], options={"verify_signature": False})
        assert (claims["iss"], claims["sub"], claims["aud"]) == (self.client_id, self.client_id, AUDIENCE)
        assert claims["iat"] <= time.time() < claims["exp"] <= time.time() + 300
        assert claims["jti"] not in self._assertions
        self._assertions.add(claims["jti"])
        return answer

    def _place(self):
        self.placed += self.configuration().validate_deeplinking_resp(request.form.to_dict())
        claims = jwt.decode(request.form["JWT"], options={"verify_signature": False})
        assert claims["iss"] == self.client_id and claims["aud"] in (self.url, [self.url])
        assert claims["nonce"] and claims["exp"] > claims["iat"]
        assert time.time() - claims["iat"] < 300, "Canvas refuses an older answer"
        assert (claims[LTI + "deployment_id"], claims[LTI + "version"]) == ("deployment-1", "1.3.0")
        assert claims["https://purl.imsglobal.org/spec/lti-dl/claim/data"] == "opaque-data"
        return "<p>Placed</p>"

    def _grades(self, method, **arguments):
        service = _Grades(self)
        answer = service.handle_resp(getattr(service, method), **arguments)
        result = answer.result["content"] if method.startswith("handle_get") else answer.result
        return "" if result is None else json.dumps(result), answer.code

    def _app(self):
        app = Flask(__name__)
        routes = {
            "GET /jwks": lambda: self.configuration().get_jwks(),
            "GET /auth": self._authorize,
            "POST /token": self._token,
            "POST /placed": self._place,
            "GET /lineitems": lambda: self._grades("handle_get_lineitems"),
            "POST /lineitems": lambda: self._grades("handle_create_lineitem"),
            "POST /lineitems/<item>/scores": lambda item: self._grades(
                "handle_update_score", line_item_id=item
            ),
            "GET /lineitems/<item>/results": lambda item: self._grades(
                "handle_get_results", line_item_id=item
            ),
            "GET /storage": lambda: STORAGE,
            "GET /favicon.ico": lambda: "",
            "GET /sign-in": lambda: "Please sign in",
            "GET /course": lambda: (
                '<iframe name="storage" src="/storage" hidden></iframe><iframe name="tool" '
                'style="width:100%;height:95vh;border:0"></iframe>'
                f'<a target="tool" href="{html.escape(request.args["source"])}"></a>'
                "<script>onload = () => document.links[0].click()</script>"
            ),
        }
        for route, view in routes.items():
            method, path = route.split()
            app.add_url_rule(path, route, view, methods=[method])

        @app.before_request
        def intercept():
            self.referers.append(request.referrer or "")
            return self.intercept(request)

        @app.errorhandler(Exception)
        def violation(error):
            if getattr(error, "code", None) != 400 or isinstance(error, KeyError):  # else the tool was killed
                self.violations.append(f"{request.path}: {error!r}")
            return repr(error), 400

        return app
