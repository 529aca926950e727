"""The student's page and the class page, in a real browser."""

from dataclasses import replace

import pytest
from sample_reports import (
    CHECKS,
    HOSTILE,
    HOSTILE_SHOWN,
    RUBRIC,
    SLOPE,
    hostile_report,
    make_report,
    make_rows,
    passing,
)

from grader.reports.classroom import Row, class_page
from grader.reports.page import page
from grader.reports.student import report_fragment, report_page

pytest_plugins = ["browser"]

FULL = make_report([passing(check) for check in CHECKS])
TWICE = make_report([CHECKS[0], SLOPE, replace(CHECKS[2], mistake_id=SLOPE.mistake_id), *CHECKS[3:]])
ROWS = [
    Row.of(FULL, student="s1", name="Zoë Núñez", link="reports/zoë 1.html"),
    Row.of(TWICE, student="s2", name="Bo Li", flags=["It needs scipy."], penalty=0.5),
    Row.of(make_report(), student="s3", name="Cy O'Dell", override=11, override_reason="Regraded"),
    Row.of(None, student="s4", name="Ada Quill", status="nothing_to_grade", reason="Only a PDF."),
    Row.of(None, student="s5", name="Di Roy", status="needs_attention", reason="A damaged zip."),
]


@pytest.fixture
def show(tab, tmp_path):
    def show(html):
        path = tmp_path / "index.html"
        path.write_text(html, encoding="utf-8")
        tab.goto(path.as_uri())

    return show


def texts(tab, selector):
    return [" ".join(text.split()) for text in tab.locator(selector).all_text_contents()]


def students(tab):
    return texts(tab, "tbody td:first-child small")


def test_a_report_shows_the_failing_line_and_the_picture(tab, show):
    show(report_page(make_report(sandbox="none")))
    assert texts(tab, ".score") == ["3 / 20"]
    assert texts(tab, "mark") == ["99 return np.where(z > 0, z, 0.01 * z)"]
    assert tab.get_by_role("img", name="Units kept, batch by batch").is_visible()
    assert tab.locator("svg .empty").get_attribute("d").count("M") == 3 * 4
    for words in ("without a sandbox", "not implemented yet", "SGD has to run first.", SLOPE.mistake):
        assert tab.get_by_text(words).count() == 1


def test_a_group_with_nothing_to_fix_starts_closed(tab, show):
    show(report_page(make_report([CHECKS[0], CHECKS[3]])))
    assert tab.get_by_text(CHECKS[3].title).is_visible()
    assert not tab.get_by_text(CHECKS[0].title).is_visible()
    tab.get_by_role("heading", name="Activations").click()
    assert tab.get_by_text(CHECKS[0].title).is_visible()


def test_a_fragment_leaves_its_host_page_alone_and_keeps_student_text_as_text(tab, show):
    host = (
        '<meta charset="utf-8"><div class="card" id="host"><h1>A</h1><pre>B</pre><p class="bad">C</p></div>'
    )
    looks = """[document.body, ...document.querySelectorAll('#host, #host *')].map(node => {
        const style = getComputedStyle(node);
        return [style.color, style.background, style.font, style.margin, style.padding, style.boxSizing]})"""
    show(host)
    before = tab.evaluate(looks)
    show(host + report_fragment(hostile_report()))
    assert tab.evaluate(looks) == before
    assert tab.locator("img, script").count() == 0
    assert tab.locator(".report").text_content().count(HOSTILE_SHOWN) == 12


def test_a_page_runs_its_own_script_and_no_other(tab, show):
    show(page("Start", "<script>document.title += ' other'</script>", script="document.title += ' öwn'"))
    assert tab.title() == "Start öwn"


def test_the_class_page_sums_up_the_class(tab, show):
    show(class_page(RUBRIC, ROWS))
    assert texts(tab, "h2")[0] == "Needs attention 3"
    assert texts(tab, "#attention li div:last-child") == [
        "needs attention A damaged zip.",
        "flagged It needs scipy.",
        "nothing to grade Only a PDF.",
    ]
    assert texts(tab, ".tiles dd") == ["5", "3", "11", "11.2"]
    assert texts(tab, ".histogram span") == ["", "1", "", "", "", "1", "", "", "", "", "1"]
    assert texts(tab, "#checks .number") == ["100%"] + ["33%"] * 5
    assert texts(tab, "#mistakes .number") == ["2 of 3"]
    assert texts(tab, "#mistakes small") == ["leaky.slope, in leaky.fn"]
    assert texts(tab, "tbody tr:nth-child(2) td")[1:6] == ["2.5", "flagged It needs scipy.", "3", "0.5", ""]
    assert texts(tab, "tbody tr:nth-child(3) td")[1:6] == ["11", "graded", "3", "", "11 Regraded"]


@pytest.mark.parametrize("rows", [[], ROWS[3:]])
def test_a_class_with_no_scores_still_has_a_page(tab, show, rows):
    show(class_page(RUBRIC, rows))
    assert texts(tab, ".tiles dd") == [str(len(rows)), "0"]


def test_the_keyboard_alone_searches_sorts_and_opens_a_report(tab, show, tmp_path):
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports" / "zoë 1.html").write_text(report_page(FULL), encoding="utf-8")
    show(class_page(RUBRIC, ROWS))

    def press(*keys):
        for key in keys:
            tab.keyboard.press(key)

    press("Tab", "Tab")
    tab.keyboard.type("o'd")
    assert students(tab) == ["s3"]
    press(*["Backspace"] * 3, *["Tab"] * 4, "Enter")
    assert students(tab) == ["s2", "s3", "s1", "s4", "s5"]
    press("Space")
    assert students(tab) == ["s1", "s3", "s2", "s4", "s5"]
    assert texts(tab, "th[aria-sort=descending]") == ["Score"]
    with tab.expect_navigation():
        press(*["Tab"] * 7, "Enter")
    assert texts(tab, ".score") == ["20 / 20"]


def test_search_ignores_case_accents_word_order_and_markup(tab, show):
    show(class_page(RUBRIC, ROWS))
    for query, found in [("NUNEZ zoe", ["s1"]), ("scipy", ["s2"]), ("small", [])]:
        tab.fill("#search", query)
        assert students(tab) == found


def test_a_large_class_is_paged_and_everyone_can_be_reached(tab, show):
    rows = [
        replace(row, flags=("Look.",)) if index >= 220 else row for index, row in enumerate(make_rows(250))
    ]
    show(class_page(RUBRIC, rows))
    seen = students(tab)
    assert len(seen) == 100
    while tab.is_enabled("#next"):
        tab.click("#next")
        seen += students(tab)
    assert seen == [row.student for row in rows]
    tab.fill("#search", "00207")
    assert students(tab) == ["s207"]
    tab.click("#all-waiting")
    assert students(tab) == [row.student for row in rows[220:]]


def test_without_scripts_the_table_shows_everyone(browser, tmp_path):
    (tmp_path / "index.html").write_text(class_page(RUBRIC, make_rows(150)), encoding="utf-8")
    with browser.new_context(java_script_enabled=False) as context:
        tab = context.new_page()
        tab.goto((tmp_path / "index.html").as_uri())
        assert tab.locator("td a:visible").count() == 150


def test_hostile_names_stay_text_on_every_page_of_the_table(tab, show):
    fields = dict.fromkeys(["student", "reason", "submitted", "override_reason"], HOSTILE + "\n<tr>")
    row = Row.of(hostile_report(), name=HOSTILE, link="javascript:alert(1)", **fields)
    show(class_page(RUBRIC, [row] * 101))
    tab.fill("#search", "<img &amp;")
    tab.get_by_role("button", name="File").click()
    tab.click("#next")
    assert texts(tab, "#count") == ["101 to 101 of 101"]
    assert texts(tab, "td a") == [HOSTILE_SHOWN]
    assert tab.locator("td a").evaluate("link => link.protocol") == "file:"
    assert tab.locator("img").count() == 0


def test_pages_fit_a_phone_follow_its_theme_and_load_nothing(tab, show):
    long = "x" * 300
    report = make_report([replace(SLOPE, message=long, printed=long)], submission=long, notes=[long])
    rows = [*ROWS, Row.of(None, name=long, reason=long, file=long)]
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.set_viewport_size({"width": 320, "height": 640})
    for html in (report_page(report), class_page(RUBRIC, rows)):
        show(html)
        assert tab.evaluate("document.documentElement.scrollWidth") == 320
        for scheme, is_dark in (("light", False), ("dark", True)):
            tab.emulate_media(color_scheme=scheme)
            red = tab.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
            assert (red < 128) == is_dark
    assert set(requests) == {tab.url}
