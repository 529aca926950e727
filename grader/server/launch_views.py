"""The addresses that an LMS knows: login, launch and the key set.

A login is tied to its browser by a secret. That goes in a cookie; failing that, in the LMS's own page (LTI
platform storage); failing that, the login starts again in a window of its own.
"""

from flask import Blueprint, g, make_response, redirect, request, url_for
from pylti1p3.registration import Registration
from werkzeug.exceptions import Forbidden
from werkzeug.wrappers import Response

from grader.server import access, platforms, roles, sessions, student_views
from grader.server.lti import LOGIN_LIFETIME_S, Launch, Login
from grader.server.web import render, service

views = Blueprint("lti", __name__, url_prefix="/lti")


@views.get("/jwks")
def key_set() -> dict[str, object]:
    return {"keys": [Registration.get_jwk(service().key.public_pem)]}


@views.route("/login", methods=["GET", "POST"])
def login() -> Response:
    parameters = request.values.to_dict()
    started, secret, address = service().protocol.begin(parameters)
    if access.is_framed():
        # Checked before going on, since some platforms allow one try for each click.
        response: Response = make_response(_frame_page(started, parameters, secret=secret, next=address))
    else:
        response = redirect(address)
    _set_login_cookie(response, started, secret, LOGIN_LIFETIME_S)
    return response


@views.post("/launch")
def launch() -> Response | str:
    if "error" in request.form:
        said = request.form.get("error_description") or request.form["error"]
        raise Forbidden(f"The LMS would not sign you in: {said[:300]}")
    started = service().protocol.resume(request.form.get("state", ""))
    secret = cookie = request.cookies.get(_secret_name(started), "")
    if "secret" in request.form:
        access.require_same_origin()  # or a site could post its owner's launch from a visitor's browser
        secret = request.form["secret"]
    elif not cookie and started.storage_target and access.is_framed():
        return _frame_page(started, {name: request.form.get(name, "") for name in ("state", "id_token")})
    verified = service().protocol.verify(started, secret, request.form.get("id_token", ""))
    response = make_response(_picker(verified) if verified.deep_linking else _enter(verified, bool(cookie)))
    _set_login_cookie(response, started, "", 0)
    return response


def _enter(launch: Launch, has_cookies: bool) -> Response | str:
    database = service().database
    assignment = service().assignment(launch.assignment or sessions.earlier_assignment(database, launch))
    g.visitor = visitor = sessions.start(database, launch, assignment.id)
    if not has_cookies:
        return student_views.home()
    first_page = "instructor.results" if visitor.instructor else "student.home"
    return access.remember_session(redirect(url_for(first_page), 303))


def _picker(launch: Launch) -> str:
    if not roles.may_place_links(launch.roles):
        raise Forbidden("Only the course's staff can add an assignment to it.")
    ticket = service().protocol.picker_ticket(launch)
    return render("picker.html", "Choose an assignment", offered=service().offered, ticket=ticket)


@views.post("/place")
def place() -> str:
    access.require_same_origin()
    assignment = service().assignment(request.form.get("assignment"))
    address, answer = service().protocol.deep_link(request.form.get("ticket", ""), assignment)
    return render("placing.html", f"Adding {assignment.title}", "placing.js", address=address, answer=answer)


def _secret_name(login: Login) -> str:
    return f"login-{login.nonce[:16]}"


def _set_login_cookie(response: Response, login: Login, secret: str, max_age_s: int) -> None:
    access.set_cookie(
        response, _secret_name(login), secret, login.platform.tool_url, max_age_s, httponly=False
    )


def _frame_page(login: Login, fields: dict[str, str], **step: str) -> str:
    storage = {"key": _secret_name(login), "target": login.storage_target}
    storage["origin"] = platforms.origin(login.platform.auth_url)
    return render("frame.html", "Opening the assignment", "frame.js", fields=fields, data=storage | step)
