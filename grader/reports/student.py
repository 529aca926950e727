"""One student's report as HTML: a page of its own, or a fragment for a notebook or another page."""

import re
from functools import lru_cache

from grader.report import Location, Picture, Report, Result
from grader.reports.page import ROOT_CLASS, STYLE, bar, escape, page
from grader.reports.text import STATUS_WORDS, folded, fraction, groups, notices, number, tally

_STYLE = """
.nng .report{max-width:820px;margin:0 auto}
.nng .score{font-size:2.8em;font-weight:700;line-height:1.1}
.nng .score small{font-size:.45em}
.nng .totals{display:grid;grid-template-columns:repeat(auto-fit,minmax(136px,1fr));gap:10px 18px;
margin-top:16px;font-size:.85em}
.nng .totals>div{display:grid;align-content:end;gap:2px}
.nng .totals .split{gap:4px}
.nng .report details.card{padding-block:10px;margin:10px 0}
.nng .report summary{cursor:pointer;display:flex;align-items:baseline;list-style:none}
.nng .report summary::before{content:"▸";color:var(--muted);flex:0 0 28px}
.nng .report [open]>summary::before{content:"▾"}
.nng .report summary h2{flex:1;margin:4px 0}
.nng .check{border-top:1px solid var(--line);padding:7px 0 7px 28px;position:relative}
.nng .check .mark{color:var(--tone,var(--muted));font-weight:700;position:absolute;left:2px}
.nng .check .message{white-space:pre-wrap}
.nng .check figure{margin:10px 0}
.nng .picture{overflow-x:auto}
.nng .check figcaption{color:var(--muted);font-size:.85em}
.nng .listing{padding:8px 0}
.nng .listing>*{display:block;min-width:max-content;padding:0 12px}
.nng .listing mark{background:var(--bad-tint);color:inherit;box-shadow:inset 3px 0 var(--bad)}
.nng .listing i{color:var(--muted);font-style:normal;user-select:none;margin-right:14px}
.nng .check svg{display:block;width:100%;height:auto;margin-top:6px;font-size:12px;fill:var(--muted)}
.nng .check svg path{fill:none;stroke:var(--accent);stroke-width:12;stroke-dasharray:12 2}
.nng .check svg .empty{stroke:var(--line)}
.nng .report footer{color:var(--muted);font-size:.8em;margin:16px 0}
"""
_MARKS = {"passed": ("✓", "good"), "not_implemented": ("○", "warn"), "blocked": ("○", "")}
_CELL = 14  # a square of the picture and its gap, as in stroke-dasharray above
_SHADE_RUN = re.compile("|".join(f"{shade}+" for shade in range(10)))


def report_page(report: Report, extra_html: str = "") -> str:
    """A self-contained page. `extra_html` is trusted, and goes under the score."""
    title = f"{number(report.score)}/{number(report.max_score)} · {report.title}"
    return page(title, _body(report, extra_html), style=_STYLE)


def report_fragment(report: Report) -> str:
    """The same report with no script, and with a style that touches nothing outside it."""
    return f'<style>{STYLE}{_STYLE}</style><div class="{ROOT_CLASS}">{_body(report)}</div>'


def _body(report: Report, extra_html: str = "") -> str:
    grouped = groups(report)
    parts = [
        f'<div class="report"><header class="card"><h1>{escape(report.title)}</h1>',
        f'<p class="muted">{escape(report.submission)}</p>',
        f'<div class="score">{number(report.score)}<small> / {number(report.max_score)}</small></div>',
        f'<div>{tally(report)}</div><div class="totals">',
        *(_total(name, results) for name, results in grouped.items()),
        f"</div></header>{extra_html}",
        *(f'<p class="notice {tone}">{escape(text)}</p>' for tone, text in notices(report)),
    ]
    for name, results in grouped.items():
        # A group with nothing to fix starts closed, which brings the failures onto the first screen.
        state = "" if all(result.status == "passed" for result in results) else " open"
        parts.append(
            f'<details class="card"{state}><summary><h2 class="split"><span>{escape(name)}</span> '
            f'<span class="number">{fraction(results)}</span></h2></summary>'
        )
        parts += map(_check, folded(results))
        parts.append("</details>")
    facts = (
        f"Code {report.submission_sha256[:12]} · rubric {report.rubric[:12]} · Python {report.python} · "
        f"numpy {report.numpy} · sandbox {report.sandbox}"
    )
    parts.append(f"<footer>{escape(facts)}</footer></div>")
    return "\n".join(parts)


def _total(name: str, results: list[Result]) -> str:
    possible = sum(result.max_points for result in results)
    share = sum(result.points for result in results) / possible if possible else 1
    return (
        f'<div><div class="split"><span>{escape(name)}</span> <span class="number muted">{fraction(results)}'
        f"</span></div>{bar(share, 'good' if share == 1 else '')}</div>"
    )


def _check(run: list[Result]) -> str:
    result = run[0]
    parts = [_heading(each.id, each.title, each.status, each.points, each.max_points) for each in run]
    prose, _, values = result.message.partition("\n ")  # indented lines are values, aligned in columns
    if prose:
        parts.append(f'<p class="message">{escape(prose)}</p>')
    if values:
        parts.append(f"<pre> {escape(values)}</pre>")
    if result.mistake:
        parts.append(f'<p class="notice warn"><b>Hint:</b> {escape(result.mistake)}</p>')
    if result.location:
        parts.append(_listing(result.location))
    if result.printed:
        parts.append(_figure("Your code printed", f"<pre>\n{escape(result.printed)}</pre>"))
    if result.picture:
        parts.append(_picture(result.picture))
    return f'<div class="check">{"".join(parts)}</div>'


@lru_cache(maxsize=512)  # a whole class shares a few hundred
def _heading(check_id: str, title: str, status: str, points: float, max_points: float) -> str:
    mark, tone = _MARKS.get(status, ("✗", "bad"))
    name = escape(title)
    if status != "passed":
        name = f'<b>{name}</b> <span class="badge">{STATUS_WORDS[status]}</span>'
        name += f" <small><code>{escape(check_id)}</code></small>"
    return (
        f'<div class="split {tone}"><span class="mark" aria-hidden="true">{mark}</span><span>{name}</span> '
        f'<span class="number muted">{number(points)}/{number(max_points)}</span></div>'
    )


def _figure(caption: str, content_html: str) -> str:
    return f"<figure><figcaption>{escape(caption)}</figcaption>{content_html}</figure>"


def _listing(location: Location) -> str:
    width = len(str(location.first_line + len(location.code)))
    lines = []
    for line, code in enumerate(location.code, location.first_line):
        tag = "mark" if line == location.line else "span"
        lines.append(f"<{tag}><i>{line:>{width}}</i>{escape(code.expandtabs(4))}</{tag}>")
    return _figure(f"Your code, {location.label}", f'<pre class="listing">{"".join(lines)}</pre>')


def _picture(picture: Picture) -> str:
    """Each shade is one dashed path, which keeps a picture to a few hundred bytes."""
    left = 7 * max(map(len, picture.labels), default=0) + 8
    width, height = left + _CELL * max(map(len, picture.rows), default=0), _CELL * len(picture.rows) + 2
    strokes: dict[int, list[str]] = {}
    for index, row in enumerate(picture.rows):
        for run in _SHADE_RUN.finditer(row):
            stroke = f"M{left + _CELL * run.start()} {_CELL * index + 7}h{_CELL * len(run[0]) - 2}"
            strokes.setdefault(int(run[0][0]), []).append(stroke)
    parts = [
        f'<text x="{left - 8}" y="{_CELL * index + 11}" text-anchor="end">{escape(label)}</text>'
        for index, label in enumerate(picture.labels)
    ]
    for shade, path in strokes.items():
        look = f'opacity="{0.28 + 0.08 * shade:.2f}"' if shade else 'class="empty"'
        parts.append(f'<path {look} d="{"".join(path)}"/>')
    return _figure(
        picture.caption,
        f'<div class="picture"><svg role="img" aria-label="{escape(picture.caption)}" '
        f'style="min-width:{width * 3 // 4}px;max-width:{width}px" '
        f'viewBox="0 0 {width} {height}">{"".join(parts)}</svg></div>',
    )
