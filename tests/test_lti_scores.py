"""Which score reaches the gradebook, and what happens when the platform will not take it."""

# ruff: noqa: F811  (imported fixtures)
import re
import threading

import pytest
from lti_platform import GRADES, OUT_OF, SCOPE, Platform
from running_service import Client, eventually
from server_fixtures import connected, course, work  # noqa: F401

ALL_SENT = "Every score that counts has reached the LMS"


def settled(course):
    instructor = course.instructor()
    eventually(lambda: ALL_SENT in instructor.page("/class"))
    return course.scores()


def score_of(attempt):
    return attempt["report"]["score"]


def test_the_best_or_the_latest_counts_and_a_switch_delivers_again(course, work):
    ada, instructor = course.student(), course.instructor()
    good = score_of(ada.hand_in(work.good))
    worse = score_of(ada.hand_in(work.worse))
    assert good > worse and settled(course) == [good]
    for policy, expected in [("latest", worse), ("best", good)] * 2:  # several within a second
        instructor.post("/class/policy", data={"policy": policy})
        assert settled(course)[-1] == expected == float(course.grades()["ada"]["score"])
    canvas = [
        post["https://canvas.instructure.com/lti/submission"]
        for post in course.platform.posts[course.name, "ada"]
    ]
    assert [post["new_submission"] for post in canvas] == [True, True, False, False, False]
    assert instructor.post("/class/policy", data={"policy": "worst"}).status_code == 400


def test_every_later_score_lands_in_the_gradebook(course, work):
    ada = course.student()
    for text in (work.worse, work.good, work.perfect):
        score = score_of(ada.hand_in(text))
        settled(course)
        assert course.shown() == score


def answer_typed(instructor, choice):
    page = eventually(lambda: "Keep it" in (text := instructor.page("/class")) and text)
    address, typed = re.search(
        r'(?s)action="(/class/typed/[^"]+)".*?name="typed" value="([^"]+)"', page
    ).groups()
    assert instructor.post(address, data={"typed": typed, choice: ""}).ok
    return page


def test_a_typed_grade_is_replaced_only_if_the_instructor_says_so(course, work):
    ada, instructor = course.student(), course.instructor()
    worse = score_of(ada.hand_in(work.worse))
    settled(course)
    course.platform.grades[course.name, "ada"] = OUT_OF / 2
    ada.hand_in(work.good)
    assert "holds 3.5/7, which the grader did not send" in answer_typed(instructor, "keep")
    instructor.post("/class/resend", data={"all": ""})
    assert (settled(course), course.shown()) == ([worse], 50)
    assert "a grade from your instructor" in ada.page("/")
    ada.hand_in(work.perfect)
    answer_typed(instructor, "replace")
    assert (settled(course), course.shown()) == ([worse, 100], 100)


def test_a_score_that_the_gradebook_ignores_is_not_called_delivered(course, work):
    course.platform.locked.add((course.name, "ada"))
    course.student().hand_in(work.perfect)
    instructor = course.instructor()
    eventually(lambda: "its gradebook shows no grade" in instructor.page("/class"))
    assert ALL_SENT not in instructor.page("/class")
    course.platform.locked.clear()
    instructor.post("/class/resend")
    settled(course)
    assert course.shown() == 100


def test_the_lmss_own_late_policy_is_not_taken_for_a_typed_grade(course, work):
    course.platform.deductions[course.name, "ada"] = 0.1
    ada = course.student()
    for text in (work.good, work.perfect):
        ada.hand_in(text)
        settled(course)
    course.instructor().post("/class/resend", data={"all": ""})
    assert (len(settled(course)), course.shown()) == (3, 90)


@pytest.mark.parametrize("why", ["no scope", "refused"])
def test_where_results_cannot_be_read_scores_land_and_the_page_says_so(course, work, why):
    endpoint = {"lineitem": course.platform.lineitem(course.name), "scope": [SCOPE + "score"]}
    launch = {"claims": {GRADES: endpoint}} if why == "no scope" else {}
    if why == "refused":
        course.platform.intercept = lambda request: ("", 403) if "/results" in request.path else None
    ada, instructor = course.student(**launch), course.instructor(**launch)
    for text in (work.good, work.perfect):
        score = score_of(ada.hand_in(text))
        eventually(lambda score=score: course.shown() == score)
    eventually(lambda: "not read back" in instructor.page("/class"))
    assert ALL_SENT not in instructor.page("/class")


def test_moodles_reason_for_a_refusal_is_shown(course, work):
    refusal = "[]", "400 Incorrect user"  # in the status line
    course.platform.intercept = lambda request: refusal if "/scores" in request.path else None
    course.student().hand_in(work.perfect)
    instructor = course.instructor()
    eventually(lambda: "HTTP 400. Incorrect user" in instructor.page("/class"))


def test_an_unusable_upload_posts_nothing_and_displaces_nothing(course, work):
    course.instructor().post("/class/policy", data={"policy": "latest"})
    ada = course.student()
    ada.hand_in(work.perfect)
    assert (
        ada.hand_in(work.unusable)["state"] == course.student("bob").hand_in("x = 1")["state"] == "unusable"
    )
    assert (settled(course), course.scores("bob")) == ([100], [])
    rows = [(row["status"], row["score"]) for row in course.grades().values()]
    assert rows == [("graded", "100"), ("nothing_to_grade", "")]


def test_an_instructors_trial_posts_nothing(course, work):
    assert score_of(course.instructor().hand_in(work.perfect)) == 100
    settled(course)
    assert (course.scores("prof"), course.grades()) == ([], {})


def test_a_flagged_attempt_is_held_until_the_instructor_releases_it(course, work):
    ada = course.student()
    attempt = ada.hand_in(work.flagged_zip, "work.zip")
    assert attempt["held"] and attempt["report"]["flags"] and settled(course) == []
    assert (course.grades()["ada"]["status"], course.grades()["ada"]["score"]) == ("needs_attention", "")
    release = f"/class/release/{attempt['id']}"
    assert release in course.instructor().page("/class")
    assert ada.post(release).status_code == 403
    assert course.instructor(course="another").post(release).status_code == 404
    course.instructor().post(release)
    assert settled(course) == [score_of(attempt)]


def test_a_held_attempt_leaves_the_earlier_score_and_is_pointed_out(course, work):
    ada = course.student()
    worse = score_of(ada.hand_in(work.worse))
    ada.hand_in(work.flagged_zip, "work.zip")
    assert settled(course) == [worse] and "waiting for you" in course.grades()["ada"]["flags"]
    ada.hand_in(work.perfect)
    assert "waiting for you" not in course.instructor().page("/class")


@pytest.mark.parametrize(
    "answer",
    [
        ("", 503),
        ("", 429, {"Retry-After": "1"}),
        ("Rate Limit Exceeded", 403),
        ("", 401),
        ("", 409),
        ("Provided timestamp is before the last one", 400),
        ("", 302, {"Location": "/sign-in"}),
        ("<html>Down for maintenance</html>", 200),
    ],
    ids=lambda answer: str(answer[1]),
)
def test_a_passing_failure_is_retried(course, work, answer):
    answers = [answer]
    course.platform.intercept = lambda request: (
        answers.pop() if answers and "/scores" in request.path else None
    )
    course.student().hand_in(work.perfect)
    assert (settled(course), answers) == ([100], [])


def test_a_waiting_score_is_shown_and_only_the_newest_is_sent(course, work):
    broken = {"/token": ("invalid_client", 400), f"/lineitems/{course.name}/scores": ("", 401)}
    course.platform.intercept = lambda request: broken.get(request.path)
    ada, instructor = course.student(), course.instructor()
    ada.hand_in(work.good)
    eventually(lambda: "no access token (HTTP 400). invalid_client" in instructor.page("/class"))
    ada.hand_in(work.perfect)
    broken.clear()
    assert settled(course) == [100]


def test_a_refusal_is_shown_to_the_instructor_who_can_send_again(course, work):
    refusals = []

    def refuse(request):
        if "/scores" in request.path:
            refusals.append(request.path)
            return "<User> is not a student", 422

    course.platform.intercept = refuse
    course.student().hand_in(work.perfect)
    instructor = course.instructor()
    eventually(lambda: ">refused<" in instructor.page("/class"))
    assert "HTTP 422. &lt;User&gt; is not a student" in instructor.page("/class")
    course.platform.intercept = lambda request: None
    instructor.post("/class/resend")
    assert (settled(course), len(refusals)) == ([100], 1)
    instructor.post("/class/resend", data={"all": ""})
    assert settled(course) == [100, 100]


def test_a_score_waits_for_a_link_to_get_its_column(course, work):
    ungraded = {GRADES: None}
    course.student(claims=ungraded).hand_in(work.perfect)
    instructor = course.instructor(claims=ungraded)
    eventually(lambda: "no gradebook column" in instructor.page("/class"))
    assert settled(course) == [100]  # this launch names the column


def test_a_missing_column_is_made_once(course, work):
    endpoint = {
        "lineitems": f"{course.platform.url}/lineitems",
        "scope": [SCOPE + "lineitem", SCOPE + "score"],
    }
    for user in "ada", "bob":
        course.student(user, claims={GRADES: endpoint}).hand_in(work.perfect)
    eventually(lambda: course.scores("ada") == course.scores("bob") == [100])
    assert [(c["resourceLinkId"], c["scoreMaximum"]) for c in course.platform.columns] == [(course.name, 100)]


def test_a_hanging_platform_does_not_hold_up_another(course, work):
    reached, over = threading.Event(), threading.Event()

    def hang(request):
        if request.path == "/token":
            reached.set()
            over.wait(60)
            return "", 503

    with Platform(course.service.url, "client-2") as hanging:
        course.service.register(*hanging.options())
        hanging.intercept = hang
        Client(course.service).launch(hanging, "ada").hand_in(work.perfect)
        assert reached.wait(60)
        course.student().hand_in(work.perfect)
        assert settled(course) == [100]
        assert "Timeout" not in course.service.log.read_text()  # so the other request is still open
        course.service.register("--remove", "--issuer", hanging.url, "--client-id", "client-2")
        over.set()
