"""The instructor's page for a whole class."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from grader.reports.page import bar, escape, page
from grader.reports.rows import Row, Rubric, grades_csv
from grader.reports.text import number

__all__ = ["Row", "class_page", "grades_csv"]

PAGE_ROWS = 100
ATTENTION_ROWS = 20
TOP_MISTAKES = 10
HOW_TO_SETTLE = "Paste this at the end of the course file, take the # off what you choose, and run again."

# The most urgent comes first. Each has its tone.
_STATES = {"needs attention": "bad", "flagged": "warn", "nothing to grade": "", "graded": "good"}
_COLUMNS = ("Student", "Score", "Status", "Raw score", "Penalty", "Override", "Submitted", "File")
_NUMERIC = {"Score", "Raw score", "Penalty", "Override"}


def class_page(assignment: Rubric, rows: Iterable[Row], extra_html: str = "") -> str:
    """A self-contained page. `extra_html` is trusted, and goes under the list of who needs attention."""
    rows = sorted(rows, key=lambda row: ((row.name or row.student).casefold(), row.student))
    scores = [row.score for row in rows if row.score is not None]
    graded = [row for row in rows if row.points]
    body = [
        f"<h1>{escape(assignment.title)}</h1>",
        f'<p class="muted">Class results, out of {number(assignment.max_score)} points · '
        '<a href="#students">Go to the students</a></p>',
        _tiles(rows, scores),
        _attention(rows),
        extra_html,
        _distribution(scores, assignment.max_score) if scores else "",
        _mistakes(graded) + _pass_rates(assignment, graded) if graded else "",
        _students(rows),
    ]
    script, style = (Path(__file__).with_suffix(end).read_text(encoding="utf-8") for end in (".js", ".css"))
    return page(f"Class results · {assignment.title}", "\n".join(body), script, style)


def _state(row: Row) -> str:
    return "flagged" if row.status == "graded" and row.flags else row.status.replace("_", " ")


def _card(anchor: str, heading: str, content_html: str) -> str:
    return f'<section class="card" id="{anchor}"><h2>{heading}</h2>\n{content_html}</section>'


def _tiles(rows: list[Row], scores: list[float]) -> str:
    figures = {"Students": f"{len(rows):,}", "Graded": f"{sum(row.status == 'graded' for row in rows):,}"}
    if scores:
        figures["Median"] = number(round(statistics.median(scores), 1))
        figures["Mean"] = number(round(statistics.fmean(scores), 1))
    tiles = (f'<div class="card"><dt>{name}</dt><dd>{value}</dd></div>' for name, value in figures.items())
    return f'<dl class="tiles">{"".join(tiles)}</dl>'


def _attention(rows: list[Row]) -> str:
    order = list(_STATES)
    waiting = sorted((row for row in rows if _state(row) != "graded"), key=lambda r: order.index(_state(r)))
    if not waiting:
        words = "Everyone was graded, and nothing was flagged." if rows else "There are no submissions yet."
        return _card("attention", "Needs attention", f'<p class="notice good">{words}</p>')
    items = (f"<li><div>{_who(row)}</div><div>{_status(row)}</div></li>" for row in waiting[:ATTENTION_ROWS])
    content = f"<ul>{''.join(items)}</ul>"
    if len(waiting) > ATTENTION_ROWS:
        content += f'<p><a href="#students" id="all-waiting">See all {len(waiting):,} in the table</a></p>'
    return _card("attention", f'Needs attention <span class="badge bad">{len(waiting):,}</span>', content)


def _distribution(scores: list[float], max_score: float) -> str:
    counts = Counter(max(0, min(10, int(10 * score / (max_score or 1) + 1e-9))) for score in scores)
    tallest = max(counts.values())
    columns = []
    for tenth in range(11):
        low = number(max_score * tenth / 10)
        span = f"{low} to under {number(max_score * (tenth + 1) / 10)} points" if tenth < 10 else "Full marks"
        words = f"{span}: {counts[tenth]:,}"
        columns.append(
            f'<div role="img" aria-label="{words}" title="{words}"><span>{counts[tenth] or ""}</span>'
            f'<i style="height:{130 * counts[tenth] / tallest:.0f}px"></i>'
            f"<small>{low}{'+' if tenth < 10 else ''}</small></div>"
        )
    return _card("distribution", "Score distribution", f'<div class="histogram">{"".join(columns)}</div>')


def _mistakes(graded: list[Row]) -> str:
    sentences: dict[str, Counter[str]] = defaultdict(Counter)
    checks: dict[str, set[str]] = defaultdict(set)
    for row in graded:
        for mistake_id, sentence, check_id in row.mistakes:
            checks[mistake_id].add(check_id)
            sentences[mistake_id][sentence] += 1
    ranked = sorted(sentences.items(), key=lambda item: (-item[1].total(), item[0]))
    items = [
        _measure(
            escape(said.most_common(1)[0][0])
            + _small(f"{mistake_id}, in {', '.join(sorted(checks[mistake_id]))}"),
            f"{said.total():,} of {len(graded):,}",
            bar(said.total() / len(graded)),
        )
        for mistake_id, said in ranked
    ]
    content = "".join(items[:TOP_MISTAKES]) or '<p class="muted">No named mistake was recognised.</p>'
    if rest := items[TOP_MISTAKES:]:
        content += f"<details><summary>{len(rest)} more</summary>{''.join(rest)}</details>"
    return _card("mistakes", "Most common mistakes", content)


def _pass_rates(assignment: Rubric, graded: list[Row]) -> str:
    patterns = Counter(row.points for row in graded)
    grouped: dict[str, list[str]] = defaultdict(list)
    for index, check in enumerate(assignment.checks):
        passed = sum(count for points, count in patterns.items() if points[index] >= check.points)
        share = passed / len(graded)
        tone = "good" if share >= 0.8 else "" if share >= 0.5 else "bad"
        percent = 100 * passed // len(graded)  # rounded down, so that 100% means everyone
        label = f'<span title="{escape(check.id)}: {passed:,} passed">{escape(check.title)}</span>'
        grouped[check.group].append(_measure(label, f"{percent}%", bar(share, tone)))
    blocks = (f"<div><h3>{escape(name)}</h3>{''.join(items)}</div>" for name, items in grouped.items())
    return _card("checks", "Pass rate of each check", f'<div class="columns">{"".join(blocks)}</div>')


def _measure(label_html: str, figure: str, bar_html: str) -> str:
    return (
        f'<div class="measure"><span>{label_html}</span>{bar_html}<span class="number">{figure}</span></div>'
    )


def _students(rows: list[Row]) -> str:
    """The first page is a table, and the rest is in <noscript>, one row a line.

    A browser keeps that as plain text for the script to page through, which is why a huge class opens
    promptly. With scripts off, it shows everyone.
    """
    headings = "".join(
        f'<th scope="col" class="{"number" if name in _NUMERIC else ""}"><button>{name}</button></th>'
        for name in _COLUMNS
    )
    first, rest = ("\n".join(map(_table_row, part)) for part in (rows[:PAGE_ROWS], rows[PAGE_ROWS:]))
    options = "".join(f'<option value="{state}">{state.capitalize()}</option>' for state in _STATES)
    return _card(
        "students",
        "Students",
        '<div class="controls" hidden><input id="search" type="search" aria-label="Search students" '
        'placeholder="Search by name, id, file or reason"><select id="state" aria-label="Show">'
        f'<option value="">Everyone</option><option value="waiting">All to look at</option>{options}</select>'
        '</div><div class="scroll" tabindex="0" role="region" aria-label="Table of students">'
        f'<table data-page-rows="{PAGE_ROWS}"><thead><tr>{headings}</tr></thead>'
        f"<tbody>\n{first}\n</tbody></table>"
        f'<noscript id="rest"><table>\n{rest}\n</table></noscript></div>'
        '<div class="controls" hidden><span id="count" role="status" class="muted"></span>'
        '<button id="previous">Previous</button><button id="next">Next</button></div>',
    )


def _table_row(row: Row) -> str:
    cells = [
        _who(row),
        number(row.score),
        _status(row),
        number(row.raw_score),
        number(row.penalty or None),
        number(row.override) + _small(row.override_reason),
        escape(str(row.submitted or "")),
        escape(row.file),
    ]
    return f'<tr data-state="{_state(row)}"><td>{"</td><td>".join(cells)}</td></tr>'.replace("\n", " ")


def _who(row: Row) -> str:
    name = escape(row.name or row.student)
    if row.link:
        # Quoting the colon leaves a relative URL no way to be `javascript:`.
        safe = "/%?=&#" + (":" if row.link.startswith(("http://", "https://")) else "")
        name = f'<a href="{escape(quote(row.link, safe, errors="replace"))}">{name}</a>'
    return name + _small(row.student if row.name and row.name != row.student else "")


def _status(row: Row) -> str:
    state = _state(row)
    reasons = "".join(map(_small, dict.fromkeys((row.reason, *row.flags))))
    if row.remedies:
        block = "<br>".join(map(escape, row.remedies.split("\n")))
        summary = "<summary>How to settle it</summary>"
        reasons += f'<details class="remedies">{summary}{_small(HOW_TO_SETTLE)}<pre>{block}</pre></details>'
    return f'<span class="badge {_STATES[state]}">{state}</span>{reasons}'


def _small(text: str) -> str:
    return f" <small>{escape(text)}</small>" if text else ""
