"""Which launches are refused, and who may see what after one."""

# ruff: noqa: F811  (imported fixtures)
import re
import time
from contextlib import closing

import jwt
import pytest
from lti_platform import INSTRUCTOR, LEARNER, LTI, MEMBERSHIP, Platform, key
from running_service import HTML, Client
from server_fixtures import connected, course, work  # noqa: F401

from grader.judge.assignment import bundled
from grader.server.attempts import STUDENT
from grader.server.database import Database
from grader.server.sessions import LIFETIME_S

INSTITUTION = "http://purl.imsglobal.org/vocab/lis/v2/institution/person"


def altered_launch(course, changes, signer="platform", algorithm="RS256"):
    """Posts a launch whose token was changed and signed again. A claim set to None is left out."""
    client = Client(course.service)
    form = client.log_in(course.platform, "ada", **course.place)
    claims = jwt.decode(form["id_token"], options={"verify_signature": False}) | changes
    claims = {name: value for name, value in claims.items() if value is not None}
    secret = {"RS256": key(signer), "HS256": "x" * 32, "none": None}[algorithm]
    form["id_token"] = jwt.encode(claims, secret, algorithm, {"kid": course.platform.registration.get_kid()})
    return client.post("/lti/launch", data=form).status_code, client.get("/").status_code


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"aud": ["other", "client-1"]},
        {"azp": None},
        {"aud": ["client-1"], "azp": None},
        {LTI + "roles": []},
    ],
)
def test_a_valid_launch_is_accepted(course, changes):
    assert altered_launch(course, changes) == (200, 200)


def test_a_platform_clock_may_be_a_little_ahead(course):
    assert altered_launch(course, {"iat": int(time.time()) + 20}) == (200, 200)


@pytest.mark.parametrize(
    "changes",
    [
        {"exp": int(time.time()) - 60},
        {"exp": None},
        {"iat": int(time.time()) + 86400},
        {"aud": "other"},
        {"azp": "other"},
        {"aud": ["client-1", "other"], "azp": None},
        {"iss": "https://other.example"},
        {"nonce": "other"},
        {"sub": None},
        {"sub": ""},
        {LTI + "deployment_id": "other"},
        {LTI + "target_link_uri": "https://other.example/lti/launch"},
        {LTI + "version": "1.1"},
        {LTI + "message_type": "LtiSubmissionReviewRequest"},
        {LTI + "resource_link": None},
        {LTI + "roles": [7]},
        {LTI + "context": "text"},
    ],
    ids=lambda changes: "-".join(name.rpartition("/")[2] for name in changes),
)
def test_an_expired_wrongly_addressed_or_malformed_launch_is_refused(course, changes):
    assert altered_launch(course, changes) == (401, 401)


@pytest.mark.parametrize("signing", [{"signer": "stranger"}, {"algorithm": "HS256"}, {"algorithm": "none"}])
def test_a_wrongly_signed_launch_is_refused(course, signing):
    assert altered_launch(course, {}, **signing) == (401, 401)


def test_a_replayed_launch_is_refused_even_with_its_cookie(course):
    client = Client(course.service)
    form = client.log_in(course.platform, "ada")
    cookies = client.cookies.copy()
    assert client.post("/lti/launch", data=form).status_code == 200
    replay = Client(course.service).post("/lti/launch", data=form, cookies=cookies)
    assert replay.status_code == 401 and "refused: it was already used" in replay.text


def test_a_launch_works_only_in_the_browser_that_began_it(course):
    owner, other = Client(course.service), Client(course.service)
    form = owner.log_in(course.platform, "ada")
    [secret] = owner.cookies.values()
    own_state = other.log_in(course.platform, "bob")["state"]
    for changed in {}, {"state": own_state}, {"state": "x"}, {"secret": "guess"}:
        assert other.post("/lti/launch", data=form | changed).status_code == 401
    cross_site = {"Sec-Fetch-Site": "cross-site"}
    assert other.post("/lti/launch", data=form | {"secret": secret}, headers=cross_site).status_code == 403
    assert owner.post("/lti/launch", data=form | {"id_token": "junk"}).status_code == 401
    assert owner.post("/lti/launch", data=form, headers=cross_site).status_code == 200


def test_a_login_from_an_unknown_platform_goes_nowhere(course):
    for query in {}, {"iss": "https://other.example"}, {"iss": course.platform.url, "client_id": "other"}:
        answer = Client(course.service).post(
            "/lti/login", data={"login_hint": "ada", **query}, allow_redirects=False
        )
        assert answer.status_code == 400


def test_the_key_set_holds_only_the_public_key(course):
    [published] = Client(course.service).get("/lti/jwks").json()["keys"]
    assert set(published) == {"kty", "kid", "n", "e", "alg", "use"}


def test_a_launch_names_only_an_offered_assignment(course, grader, work):
    for name in bundled():
        student = course.student(claims={LTI + "custom": {"assignment": name}})
        assert student.hand_in(work.unusable, assignment="backprop")["assignment"] == name
    for name in str(grader.assignment.folder), "../reference/backprop":
        assert altered_launch(course, {LTI + "custom": {"assignment": name}}) == (404, 401)


def test_a_submission_is_seen_only_by_its_student_and_that_courses_instructors(course, work):
    ada = course.student()
    url = ada.upload(work.good, "private.py")
    elsewhere = {LTI + "deployment_id": "deployment-2"}
    with Platform(course.service.url, "client-2") as second:
        course.service.register(*second.options())
        strangers = [
            course.student("bob"),
            course.instructor(course="another"),
            course.student(claims=elsewhere),  # the same ids mean other people there
            course.instructor(claims=elsewhere),
            Client(course.service).launch(second, "ada", **course.place),
            Client(course.service).launch(second, "prof", roles=[INSTRUCTOR], **course.place),
        ]
    for stranger in strangers:
        assert stranger.get(url.partition("?")[0]).status_code == 404
        assert stranger.get(url.partition("?")[0] + "/file").status_code == 404
        assert "private.py" not in stranger.page("/") + stranger.get("/class").text
    for reader in ada, course.student(), course.instructor(), course.instructor(link="another"):
        assert "private.py" in reader.page(url.partition("?")[0])
    assert Client(course.service).get(url).status_code == 401


@pytest.mark.parametrize(
    ("role", "status"),
    [
        (INSTRUCTOR, 200),
        ("Instructor", 200),
        (MEMBERSHIP + "/Instructor#TeachingAssistant", 200),
        (LEARNER, 403),
        (MEMBERSHIP + "/Learner#Instructor", 403),
        (MEMBERSHIP + "#Mentor", 403),
        ("http://purl.imsglobal.org/vocab/lis/v2/institution/person#Instructor", 403),
        ("http://purl.imsglobal.org/vocab/lis/v2/system/person#Administrator", 403),
    ],
)
def test_the_instructors_pages_need_a_role_in_the_course(course, role, status):
    client = course.student(roles=[role])
    answers = [client.get("/class"), client.get("/class/grades.csv")]
    answers += [
        client.post(f"/class/{action}", data={"policy": "best"}) for action in ("policy", "resend", "regrade")
    ]
    assert {answer.status_code for answer in answers} == {status}


def test_a_student_cannot_place_a_link(course):
    client = Client(course.service)
    assert (
        client.post("/lti/launch", data=client.log_in(course.platform, "ada", pick=True)).status_code == 403
    )


@pytest.mark.parametrize(
    "role", [INSTRUCTOR, MEMBERSHIP + "#ContentDeveloper", INSTITUTION + "#Administrator"]
)
def test_the_pickers_answer_is_signed_when_the_choice_is_made(course, role):
    client = Client(course.service).launch(course.platform, "admin", roles=[role], pick=True)
    assert 'name="JWT"' not in client.first_page.text
    ticket = re.search(r'name="ticket" value="([^"]+)"', client.first_page.text)[1]
    assert client.post("/lti/place", data={"ticket": ticket + "x", "assignment": "rbm"}).status_code == 401
    chosen_at = int(time.time())
    page = client.post("/lti/place", data={"ticket": ticket, "assignment": "rbm"}).text
    answer = re.search(r'name="JWT" value="([^"]+)"', page)[1]
    assert jwt.decode(answer, options={"verify_signature": False})["iat"] >= chosen_at
    assert client.post(f"{course.platform.url}/placed", data={"JWT": answer}).ok
    assert course.platform.placed.pop()["custom"] == {"assignment": "rbm"}


@pytest.mark.parametrize(
    ("roles", "is_graded"),
    [
        ([LEARNER, INSTITUTION + "#Administrator"], True),
        ([LEARNER, MEMBERSHIP + "#Mentor"], True),
        ([INSTITUTION + "#Student"], True),
        ([MEMBERSHIP + "#ContentDeveloper"], False),
        ([MEMBERSHIP + "#Administrator", INSTITUTION + "#Student"], False),
        ([MEMBERSHIP + "/Mentor#Advisor"], False),
        ([INSTITUTION + "#Administrator"], False),
    ],
)
def test_staff_who_are_not_learners_are_never_graded_as_students(course, work, roles, is_graded):
    visitor = course.student(roles=roles)
    assert visitor.hand_in(work.perfect)["report"]["score"] == 100
    assert list(course.grades()) == ["ada"] * is_graded
    assert ("post no score" in visitor.page("/")) != is_graded


def test_an_address_that_names_nobody_is_refused_when_two_people_are_signed_in(course):
    client = course.student().launch(course.platform, "bob", **course.place)
    assert client.offer("x = 1").status_code == 401


def test_another_site_cannot_use_a_session(course):
    cross_site = {"Origin": course.platform.url}
    assert course.student().offer("", headers=cross_site).status_code == 403
    assert (
        course.instructor().post("/class/policy", data={"policy": "latest"}, headers=cross_site).status_code
        == 403
    )


def test_one_browser_can_have_two_assignments_open(course, work):
    client = course.student()
    first_tab = client.first_page.url
    client.launch(course.platform, "ada", course=course.name, link="second")
    client.post("/submissions?" + first_tab.partition("?")[2], files={"file": ("first.py", work.unusable)})
    assert "first.py" in client.page(first_tab)
    assert "first.py" not in client.page(client.first_page.url)


def test_a_token_is_in_no_address_log_or_database(course, work):
    client = course.student()
    [token] = client.cookies.values()
    url = client.upload(work.unusable)
    answer = client.get(url, headers=HTML)
    assert token not in client.first_page.url + url + answer.text + course.service.log.read_text()
    assert not any(token.encode() in path.read_bytes() for path in course.service.data.iterdir())
    assert (answer.headers["Referrer-Policy"], answer.headers["Cache-Control"]) == ("same-origin", "no-store")


def test_a_session_ends(course):
    client = course.student("leaver")
    with closing(Database(course.service.data)) as database:
        database.run(
            "UPDATE sessions SET expires = expires - ? WHERE person IN (SELECT id FROM people WHERE sub = ?)",
            *(LIFETIME_S, "leaver"),
        )
    assert client.get("/").status_code == client.offer("").status_code == 401


def test_names_from_the_platform_stay_text(course, work):
    student = course.student(
        claims={"name": "=1+<b>Zoë\ud800", LTI + "context": {"id": course.name, "title": "<b>"}}
    )
    student.hand_in(work.good)
    assert "&lt;b&gt;Zoë" in student.page("/") and "<b>Zoë" not in course.instructor().page("/class")
    assert course.grades()["ada"]["name"].startswith("'=1+<b>Zoë")


def test_one_students_rate_is_limited_and_nobody_elses(course):
    eager = course.student("eager")
    assert {eager.offer("x = 1").status_code for _ in range(STUDENT[0].uploads)} == {202}
    refused = course.student("eager").offer("x = 1")
    assert refused.status_code == 429 and 0 < int(refused.headers["Retry-After"]) <= STUDENT[0].window_s
    assert course.student("bob").offer("x = 1").status_code == 202
