"""The shell and style of every HTML page. A page loads nothing, and runs only the script that it is given."""

import base64
import hashlib
import html

from grader.reports.text import printable

# Every rule is under ROOT_CLASS, so that the style can sit inside a notebook without changing it.
# The other two classes keep Jupyter's MathJax away from dollar signs in student text.
ROOT_CLASS = "nng tex2jax_ignore mathjax_ignore"
STYLE = """
.nng{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1b2230;--muted:#586274;--line:#dde1e8;
--well:#f1f3f7;--accent:#2456c9;--good:#15743f;--bad:#b92b25;--warn:#855600;
--good-tint:#e3f5ea;--bad-tint:#fdebe9;--warn-tint:#fff4d9;--accent-tint:#e9effd;
background:var(--page);color:var(--ink);font:16px/1.5 system-ui,sans-serif;text-align:left;
overflow-wrap:anywhere;margin:0;padding:1px 16px}
@media screen and (prefers-color-scheme:dark){.nng{--page:#11151c;--card:#1a202a;--ink:#e6eaf1;
--muted:#9ea9bb;--line:#303948;--well:#12171f;--accent:#8db0ff;--good:#62cf92;--bad:#ff928a;--warn:#efc062;
--good-tint:#16301f;--bad-tint:#3b1f20;--warn-tint:#352b14;--accent-tint:#1c2945}}
.nng *{box-sizing:border-box}
.nng main{max-width:1040px;margin:28px auto 48px}
.nng h1{font-size:1.6em;line-height:1.25;margin:0 0 4px}
.nng h2{font-size:1.15em;margin:0 0 10px}
.nng h3{font-size:1em;margin:0}
.nng p{margin:8px 0}
.nng a{color:var(--accent)}
.nng :focus-visible{outline:3px solid var(--accent);outline-offset:2px}
.nng [hidden]{display:none!important}
.nng small,.nng .muted{color:var(--muted);font-weight:400}
.nng code,.nng pre{font:.85em/1.55 ui-monospace,Menlo,Consolas,monospace;color:inherit}
.nng pre{background:var(--well);border-radius:6px;margin:4px 0;padding:8px 12px;overflow-x:auto;
white-space:pre}
.nng .card{background:var(--card);border:1px solid var(--line);border-radius:12px;margin:16px 0;
padding:16px 20px}
.nng .notice{background:var(--tint,var(--accent-tint));border-left:4px solid var(--tone,var(--accent));
border-radius:6px;margin:10px 0;padding:8px 12px}
.nng .good{--tone:var(--good);--tint:var(--good-tint)}
.nng .bad{--tone:var(--bad);--tint:var(--bad-tint)}
.nng .warn{--tone:var(--warn);--tint:var(--warn-tint)}
.nng .badge{background:var(--tint,var(--well));color:var(--tone,var(--muted));border-radius:1em;
font-size:.8em;font-weight:600;padding:2px 9px;white-space:nowrap}
.nng .bar{display:block;height:8px;border-radius:4px;background:var(--line);overflow:hidden}
.nng .bar i{display:block;height:100%;background:var(--tone,var(--accent))}
.nng .split{display:flex;gap:12px;justify-content:space-between;align-items:baseline}
.nng .number{font-variant-numeric:tabular-nums;text-align:right;white-space:nowrap}
@media (max-width:600px){.nng{padding:1px 10px}.nng .card{padding:12px}.nng main{margin-top:16px}}
@media print{.nng{print-color-adjust:exact}}
"""
_CONTROLS = """
.nng .scroll{overflow-x:auto}
.nng table{border-collapse:collapse;width:100%;font-size:.93em;overflow-wrap:break-word}
.nng th,.nng td{border-bottom:1px solid var(--line);padding:8px 10px;text-align:left;vertical-align:top}
.nng input,.nng select,.nng textarea,.nng button{font:inherit;color:inherit;background:var(--card);
border:1px solid var(--muted);border-radius:8px;padding:8px 12px;max-width:100%}
.nng ::placeholder{color:var(--muted)}
.nng button{cursor:pointer;color:var(--accent);border-color:currentColor;font-weight:600}
.nng button:disabled{cursor:default;color:var(--muted);opacity:.5}
"""


def escape(text: str) -> str:
    """Any text as HTML, safe between tags and inside a quoted attribute."""
    return html.escape(printable(text))


def bar(share: float, tone: str = "") -> str:
    """A thin bar, filled from 0 to 1, to go beside a figure. `tone` is "good", "warn", "bad" or none."""
    return f'<span class="bar {tone}" aria-hidden="true"><i style="width:{share:.1%}"></i></span>'


def page(title: str, body_html: str, script: str = "", style: str = "") -> str:
    """A whole document. `title` is text; the other three are trusted, so escape whatever goes into them.

    `script` runs after the body has loaded, and may fetch from the page's own origin. No other script runs,
    and neither does an `onclick` attribute.
    """
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
    if script:
        digest = base64.b64encode(hashlib.sha256(script.encode("utf-8")).digest()).decode("ascii")
        policy += f"; script-src 'sha256-{digest}'; connect-src 'self'"
        script = f"<script>{script}</script>"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width,initial-scale=1">\n'
        '<meta name="color-scheme" content="light dark"><link rel="icon" href="data:,">\n'
        f"<title>{escape(title)}</title>\n<style>{STYLE}{_CONTROLS}{style}</style></head>\n"
        f'<body class="{ROOT_CLASS}"><main>\n{body_html}\n</main>{script}</body></html>\n'
    )
