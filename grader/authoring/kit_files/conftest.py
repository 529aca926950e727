"""Tells pytest which checks there are, grades your work once, and reports the points."""

import json
import runpy
from pathlib import Path
from typing import Any

import pytest

KIT = Path(__file__).parent / "_kit"
VIEWS = pytest.StashKey[dict[str, Any]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--submission", metavar="FILE", help="the file to check, written as --submission=FILE")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "check_id" in metafunc.fixturenames:
        manifest = json.loads((KIT / "site-packages/assignment/fixtures/manifest.json").read_bytes())
        metafunc.parametrize("check_id", [id for id, points in manifest["points"].items() if points])


@pytest.fixture(scope="session")
def views(request: pytest.FixtureRequest) -> dict[str, Any]:
    ask = runpy.run_path(str(KIT / "client.py"))["views"]
    found = request.config.stash[VIEWS] = dict(ask(request.config.getoption("submission", None)))
    if "error" in found:
        raise request.session.Interrupted(found["error"])
    return found


def pytest_sessionfinish(session: pytest.Session) -> None:
    session.exitstatus = session.config.stash.get(VIEWS, {}).get("exit_code", session.exitstatus)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    found = config.stash.get(VIEWS, {})
    for note in found.get("notes", []):
        terminalreporter.write_line(f"Note: {note}")
    if report := found.get("report"):
        terminalreporter.write_line(
            f"Score of {report['submission']}, over all checks: {report['score']:g}/{report['max_score']:g}"
        )


@pytest.hookimpl(optionalhook=True)
def pytest_json_runtest_metadata(item: pytest.Item, call: pytest.CallInfo[None]) -> dict[str, Any]:
    return dict(item.user_properties)


def pytest_configure(config: pytest.Config) -> None:
    class Totals:
        @pytest.hookimpl(optionalhook=True)
        def pytest_json_modifyreport(self, json_report: dict[str, Any]) -> None:
            found = config.stash.get(VIEWS, {})
            if report := found.get("report"):
                json_report.update(score=report["score"], max_score=report["max_score"], report=report)
            elif found:
                json_report["error"] = found["error"]

    config.pluginmanager.register(Totals())
