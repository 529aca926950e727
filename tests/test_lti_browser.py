"""The service in Chromium: on its own, and framed by another site with third-party cookies blocked."""

# ruff: noqa: F811  (imported fixtures)
import json
import shutil
from contextlib import contextmanager

import pytest
from browser import OFFLINE_FLAGS, PHONE, browser, tab  # noqa: F401
from lti_platform import INSTRUCTOR, LEARNER, LTI
from playwright.sync_api import expect
from running_service import Client, Service, eventually
from server_fixtures import connected, course, work  # noqa: F401

# Chromium's own settings. The first still allows partitioned cookies; the second, like older Safari, none.
THIRD_PARTY_BLOCKED = {"cookie_controls_mode": 1}
NO_COOKIES_IN_FRAME = {
    **THIRD_PARTY_BLOCKED,
    "content_settings": {"exceptions": {"cookies": {"127.0.0.1,localhost": {"setting": 2}}}},
}


@pytest.fixture
def browsing(browser, tmp_path):
    """Opens a course page in a new profile with the given settings. Gives the page and the tool's frame."""

    @contextmanager
    def open_course(settings, url):
        profile = tmp_path / "Default"
        profile.mkdir()
        (profile / "Preferences").write_text(json.dumps({"profile": settings}))
        launch = browser.browser_type.launch_persistent_context
        with launch(tmp_path, executable_path=shutil.which("chromium"), args=OFFLINE_FLAGS) as context:
            errors = []
            context.on("weberror", lambda error: errors.append(error.error))
            page = context.new_page()
            page.goto(url)
            frame = page.frame_locator("[name=tool]")
            frame.locator("main").wait_for()
            yield page, frame
            assert not errors

    return open_course


def hand_in(page, content, name="network.py"):
    file = {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
    page.locator("input[type=file]").set_input_files(file)
    page.locator("#outcome", has_text=name).wait_for()


def cookies_kept(page):
    """Which of a plain and a partitioned cookie the tool's frame is allowed."""
    attempt = """() => {
      document.cookie = "plain=1; Secure; SameSite=None";
      document.cookie = "partitioned=1; Secure; SameSite=None; Partitioned";
      return document.cookie;
    }"""
    return page.frame("tool").evaluate(attempt)


@pytest.mark.parametrize(
    ("settings", "storage", "cookies"),
    [(THIRD_PARTY_BLOCKED, False, "partitioned=1"), (NO_COOKIES_IN_FRAME, True, "")],
    ids=["partitioned cookie", "platform storage"],
)
def test_from_launch_in_a_frame_to_the_score_arriving(browsing, course, work, settings, storage, cookies):
    with browsing(settings, course.platform.course_url("ada", storage, **course.place)) as (page, frame):
        addresses = []
        page.on("request", lambda request: addresses.append(request.url))
        hand_in(frame, work.good, "first.py")
        expect(frame.locator("#outcome")).to_contain_text("LeakyReLU.fn")
        hand_in(frame, work.perfect, "second.py")
        expect(frame.locator(".score")).to_contain_text("100")
        eventually(lambda: course.scores()[-1:] == [100])
        frame.get_by_role("link", name="first.py").click()
        expect(frame.locator("#outcome")).to_contain_text("first.py")
        with page.expect_download() as download:
            frame.get_by_role("link", name="Download").first.click()
        assert download.value.path().read_text() == work.perfect
        assert cookies_kept(page) == cookies
        token = frame.locator(".service").get_attribute("data-session") or "there is none in the page"
        assert not any(token in address for address in addresses)
        assert not any(
            course.service.url in referer for referer in course.platform.referers if "/course" not in referer
        )


@pytest.mark.parametrize(
    "settings", [{}, THIRD_PARTY_BLOCKED, NO_COOKIES_IN_FRAME], ids=["all", "some", "none"]
)
def test_each_tab_acts_as_the_person_it_was_opened_for(browsing, course, work, settings):
    with browsing(settings, course.platform.course_url("ada", True, **course.place)) as (page, first):
        first.locator("#upload").wait_for()
        others = {}
        for user, roles in [("prof", [INSTRUCTOR]), ("bob", [LEARNER]), ("prof", [LEARNER])]:
            other = page.context.new_page()
            other.goto(course.platform.course_url(user, True, roles=roles, **course.place))
            frame = others[user, roles[0]] = other.frame_locator("[name=tool]")
            frame.locator("#upload, #gradebook").wait_for()
        hand_in(first, work.perfect)
        eventually(lambda: course.scores("ada") == [100])
        assert list(course.grades()) == ["ada"]
        if settings is not NO_COOKIES_IN_FRAME:
            others["prof", INSTRUCTOR].get_by_role("button", name="Count the latest instead").click()
            expect(others["prof", INSTRUCTOR].locator("#students")).to_contain_text("Ada")


def test_with_no_cookie_and_no_storage_the_launch_moves_to_a_window(browsing, course, work):
    with browsing(NO_COOKIES_IN_FRAME, course.platform.course_url("ada", **course.place)) as (page, frame):
        with page.expect_popup() as popup:
            frame.get_by_role("button", name="Open in a new window").click()
        hand_in(popup.value, work.perfect)
        popup.value.reload()
        expect(popup.value.locator(".score")).to_contain_text("100")
        eventually(lambda: course.scores() == [100])


def test_a_launch_begun_in_another_browser_is_refused_in_a_frame(browsing, course):
    elsewhere = Client(course.service)
    address = course.platform.login_url("bob") + "&lti_storage_target=storage"
    authorize = elsewhere.get(address, allow_redirects=False).headers["Location"]
    with browsing(NO_COOKIES_IN_FRAME, course.platform.course_url("ada", storage=True)) as (page, frame):
        frame.locator("#upload").wait_for()
        page.locator("[name=tool]").evaluate("(frame, url) => frame.src = url", authorize)
        expect(frame.get_by_role("alert")).to_contain_text("not started in this browser")


@pytest.mark.parametrize(
    "settings", [THIRD_PARTY_BLOCKED, NO_COOKIES_IN_FRAME], ids=["in the frame", "in a window"]
)
def test_an_instructor_reviews_releases_and_downloads(browsing, course, work, settings):
    score = course.student().hand_in(work.flagged_zip, "work.zip")["report"]["score"]
    url = course.platform.course_url("prof", storage=True, roles=[INSTRUCTOR], **course.place)
    with browsing(settings, url) as (page, view):
        if settings is NO_COOKIES_IN_FRAME:
            with page.expect_popup() as popup:
                view.get_by_role("button", name="Class results").click()
            page = view = popup.value
        view.locator("#students").get_by_role("link", name="Ada").click()
        view.get_by_role("button", name="Release this attempt").click()
        eventually(lambda: course.scores() == [score])
        view.get_by_role("button", name="Count the latest instead").click()
        expect(view.locator("#gradebook")).to_contain_text("latest attempt counts")
        with page.expect_download() as download:
            view.get_by_role("link", name="Download grades.csv").click()
        assert f"ada,Ada,graded,{score},100" in download.value.path().read_text(encoding="utf-8")


def test_deep_linking_places_an_assignment_that_then_launches(browsing, course, grader):
    url = course.platform.course_url("prof", storage=True, roles=[INSTRUCTOR], pick=True)
    with browsing(NO_COOKIES_IN_FRAME, url) as (_, frame):
        frame.get_by_role("button", name=f"Add {grader.assignment.title}").click()
        frame.get_by_text("Placed").wait_for()
    [item] = course.platform.placed
    assert (item["type"], item["lineItem"]["scoreMaximum"]) == ("ltiResourceLink", 100)
    student = course.student(claims={LTI + "custom": item["custom"], LTI + "target_link_uri": item["url"]})
    assert grader.assignment.filename in student.first_page.text


def test_a_dropped_file_is_graded_with_no_lms_on_a_phone(tab, tmp_path, work):
    drop = """(text) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([text], "a_very_long_name_" + "x".repeat(60) + ".py"));
      document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    with Service(tmp_path, "--jobs=2") as service:
        tab.set_viewport_size(PHONE)
        tab.goto(service.url)
        tab.evaluate(drop, work.good)
        tab.locator("#outcome", has_text="LeakyReLU.fn").wait_for()
        assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        hand_in(tab, "Dear marker, my essay.", "essay.py")
        expect(tab.get_by_role("alert")).to_contain_text("essay.py was not graded")
    tab.evaluate(drop, work.good)
    expect(tab.locator("#progress")).to_contain_text("was not received")
