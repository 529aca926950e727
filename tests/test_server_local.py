"""The service with no LMS registered, and the commands that start and register it."""

# ruff: noqa: F811  (imported fixtures)
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from lti_platform import Platform
from running_service import GRADER, HTML, Client, Service
from server_fixtures import work  # noqa: F401

from grader.cli import main
from grader.judge.assignment import bundled
from grader.server import platforms
from grader.server.attempts import MAX_UPLOAD_BYTES
from grader.server.database import Database
from grader.submission import Submission


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("local"), "--jobs=2") as service:
        yield service
        assert "Traceback" not in service.log.read_text()


@pytest.fixture
def client(service):
    return Client(service)


def serve(data, *options):
    command = [*GRADER, "serve", "--data", str(data), *options]
    command += ["--port=0"] * ("--port" not in " ".join(options))
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_an_upload_gives_the_same_report_as_everywhere_else(client, grader, work):
    answer = client.offer(work.good, headers={})  # as curl sends it
    assert answer.status_code == 202
    attempt = client.outcome(answer.json()["url"])
    assert (attempt["id"], attempt["state"]) == (answer.json()["id"], "graded")
    direct = grader.grade(Submission("network.py", work.good))
    assert 0 < attempt["report"]["score"] == direct.score < 100
    assert [c["message"] for c in attempt["report"]["checks"]] == [c.message for c in direct.checks]


def test_the_form_works_without_scripts(client, work):
    assert "checks passed" in client.offer(work.perfect, headers=HTML).text


def test_every_bundled_assignment_can_be_picked_but_no_path(client, grader, work):
    page = client.page("/")
    assert '<option value="backprop" selected>' in page
    for assignment in bundled():
        assert f'<option value="{assignment}"' in page
        assert client.hand_in(work.perfect, assignment=assignment)["assignment"] == assignment
    assert client.offer(work.perfect, assignment=str(grader.assignment.folder)).status_code == 404


def test_every_assignment_that_is_given_is_offered_and_the_first_is_the_default(tmp_path, work):
    options = []
    for name, points in [("first", 1004), ("second", 2004)]:
        (tmp_path / name).mkdir()
        config = f'extends = "backprop"\n[points]\n"leaky_relu.fn" = {points}\n'
        (tmp_path / name / "assignment.toml").write_text(config)
        options.append(f"--assignment={tmp_path / name}")
    with Service(tmp_path, "--jobs=2", *options) as service:
        assert Client(service).hand_in(work.perfect)["report"]["score"] == 1100
        assert Client(service).hand_in(work.perfect, assignment="second")["report"]["score"] == 2100


@pytest.mark.parametrize("content", [b"", b"%PDF-1.7\x00", b"PK\x03\x04cut short", b"print('hello')"])
def test_an_unusable_file_gets_a_reason_and_no_score(client, content):
    attempt = client.hand_in(content)
    assert (attempt["state"], attempt["report"]) == ("unusable", None)
    assert "network.py" in attempt["message"]


def test_a_malformed_or_oversized_upload_is_refused(client):
    assert client.post("/submissions", data={"file": "text"}).status_code == 400
    assert (
        client.post("/submissions", files=[("file", ("a.py", "")), ("file", ("b.py", ""))]).status_code == 400
    )
    for excess in 1, 2**20:
        answer = client.offer(b"#" * (MAX_UPLOAD_BYTES + excess))
        assert (answer.status_code, "limit of 50 MB" in answer.json()["error"]) == (413, True)


def test_a_notebook_with_large_outputs_is_graded(client, work):
    output = {"output_type": "display_data", "data": {"image/png": "A" * 10_000_000}}
    cell = {"cell_type": "code", "source": work.perfect, "outputs": [output]}
    notebook = json.dumps({"nbformat": 4, "metadata": {}, "cells": [cell]})
    assert client.hand_in(notebook, "work.ipynb")["report"]["score"] == 100


def test_a_file_name_stays_text(client, work):
    url = client.upload(work.perfect, "../<img src=x>é\u202e.py")
    assert client.outcome(url)["report"]["score"] == 100
    assert "&lt;img src=x&gt;é" in client.page(url) and "<img" not in client.page(url)
    download = client.get(url + "/file")
    assert download.content.decode() == work.perfect
    assert download.headers["Content-Disposition"].startswith("attachment")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_cannot_post(client, headers):
    assert client.offer("", headers=headers).status_code == 403
    assert client.offer("", headers={"Origin": client.url}).status_code == 202


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.example"},
        {"Host": "[x"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_it_answers_only_as_localhost(client, service, headers):
    assert client.get("/", headers=headers).status_code in (400, 403)
    assert client.get("/", headers={"Host": f"localhost:{service.port}"}).status_code == 200


def test_a_local_script_can_upload_hundreds(client):
    urls = [client.upload(f"x = {n}") for n in range(300)]
    assert client.outcome(urls[-1])["state"] == "unusable"


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
def test_the_data_is_private(service):
    paths = [service.data, *service.data.iterdir()]
    assert len(paths) > 2
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_a_commit_is_synced_to_disk(tmp_path):
    with closing(Database(tmp_path)) as database:
        assert database.one("PRAGMA synchronous")[0] == 2  # FULL


def test_it_refuses_to_start_where_it_would_do_harm(service, tmp_path):
    with closing(sqlite3.connect(tmp_path / "grader.db")) as newer:
        newer.execute("PRAGMA user_version = 99")
    for result, words in [
        (serve(service.data), "already using"),
        (serve(tmp_path), "from a newer grader"),
        (serve(tmp_path / "a", "--host=127.0.0.2"), "no LMS registered"),
        (serve(tmp_path / "b", f"--port={service.port}"), "Cannot listen"),
        (serve(tmp_path / "grader.db"), "Cannot keep"),
    ]:
        assert (result.returncode, words in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize("command", ["serve", "register"])
def test_a_missing_extra_is_one_sentence(command, tmp_path):
    program = "import sys; sys.modules['flask'] = None; from grader.cli import main; sys.exit(main())"
    arguments = [sys.executable, "-c", program, command, "--data", tmp_path]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert 'pip install ".[server]"' in result.stderr


def test_registering_and_removing_take_effect_at_once(tmp_path, work):
    with Service(tmp_path, "--jobs=2") as service, Platform(service.url) as platform:
        local = Client(service)
        earlier = local.upload(work.perfect)
        printed = service.register(*platform.options())
        assert all(f"{service.url}/lti/{name}" in printed for name in ("login", "launch", "jwks"))
        assert {local.get("/").status_code, local.get(earlier).status_code, local.offer("").status_code} == {
            401
        }
        teacher = Client(service).launch(platform, "prof", roles=["Instructor"])
        assert teacher.get(earlier).status_code == 404
        assert "network.py" not in teacher.page("/") + teacher.page("/class")
        service.register("--remove", "--issuer", platform.url, "--client-id", platform.client_id)
        assert teacher.get("/").status_code == local.get("/").status_code == 401


def register(data, *options):
    url = ["--url=https://Grader.example:443/"] * ("--url" not in " ".join(options))
    status = main(["register", "--data", str(data), *url, *options])
    with closing(Database(data)) as database:
        return status, platforms.registered(database)


def test_the_addresses_can_be_printed_before_the_lms_has_given_any(tmp_path, capsys):
    assert register(tmp_path) == (0, [])
    assert "https://grader.example/lti/jwks" in capsys.readouterr().out


def test_d2l_gets_its_own_audience_and_deployments_add_up(tmp_path):
    identity = ["--issuer", "https://lms.example/", "--client-id", " 7 ", "--lms", "D2L"]
    register(tmp_path, *identity, "--deployment-id", "a")
    _, [platform] = register(tmp_path, *identity, "--deployment-id", "b")
    assert (platform.issuer, platform.client_id, platform.deployments) == (
        "https://lms.example",
        "7",
        ("a", "b"),
    )
    assert platform.keys_url == "https://lms.example/d2l/.well-known/jwks"
    assert platform.audience == "https://api.brightspace.com/auth/token" != platform.token_url


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--lms=moodle", "--issuer=http://lms.example"], "https://"),
        (["--issuer=https://lms.example"], "--auth-url"),
        (["--lms=canvas", "--url=https://grader.example/path"], "no path"),
        (["--lms=moodle"], "--issuer"),
        (["--lms=canvas", "--remove"], "No LMS is registered"),
    ],
)
def test_a_bad_registration_names_its_fault_and_changes_nothing(tmp_path, capsys, options, words):
    assert register(tmp_path, "--client-id=7", "--deployment-id=a", *options) == (2, [])
    assert words in capsys.readouterr().err
