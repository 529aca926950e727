"""Posts and reads one score through Assignment and Grade Services, and sorts out what a failure means."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from datetime import datetime, timezone
from itertools import islice
from typing import Any, NamedTuple, cast
from urllib.parse import urlencode, urlsplit

import requests
from pylti1p3.assignments_grades import AssignmentsGradesService
from pylti1p3.exception import LtiException, LtiServiceException
from pylti1p3.grade import Grade
from pylti1p3.lineitem import LineItem
from pylti1p3.service_connector import ServiceConnector

from grader.errors import UnusableInput
from grader.reports.text import printable
from grader.server import platforms
from grader.server.platforms import Platform, ToolKey

SCOPE = "https://purl.imsglobal.org/spec/lti-ags/scope/"
CANVAS = "https://canvas.instructure.com/lti/submission"  # an extension, which other platforms ignore
RESULTS = "application/vnd.ims.lis.v2.resultcontainer+json"
MAX_PAGES = 100


class NotYet(Exception):
    """The score was not taken, but may be later."""

    def __init__(self, problem: str, retry_after_s: float = 0) -> None:
        super().__init__(problem)
        self.retry_after_s = retry_after_s


class Rejected(Exception):
    """The score will not be taken until a person changes something."""


class Result(NamedTuple):
    """What the LMS's gradebook holds for one student."""

    score: float | None
    maximum: float

    @property
    def share(self) -> float | None:
        return None if self.score is None else self.score / self.maximum

    def is_near(self, share: float) -> bool:
        """Gradebooks rescale a score to their column, and round it to two decimals."""
        return self.score is not None and abs(self.score - share * self.maximum) <= 0.0051


class _Session(requests.Session):
    def request(self, method: Any, url: Any, *args: Any, **options: Any) -> requests.Response:
        try:
            platforms.secure_url(url, "The gradebook's address")
        except UnusableInput as error:
            raise Rejected(str(error)) from error
        # A redirect would turn the post into a GET, and a login page's 200 would then pass for success.
        options.update(timeout=platforms.TIMEOUT_S, allow_redirects=False)
        response = super().request(method, url, *args, **options)
        if response.is_redirect or (response.ok and response.content.lstrip().startswith(b"<")):
            raise NotYet(f"The LMS answered with a web page or a redirect (HTTP {response.status_code}).")
        return response


class Gradebook(ServiceConnector):
    """One platform's grade service. For one thread."""

    def __init__(self, platform: Platform, key: ToolKey) -> None:
        session = _Session()
        session.headers["User-Agent"] = platforms.USER_AGENT
        super().__init__(key.registration(platform), session)
        self.platform = platform
        self._tokens: dict[str, tuple[str, float]] = {}

    def _get_cached_access_token(self, scope_key: str) -> str | None:
        token, expires = self._tokens.get(scope_key, (None, 0.0))
        return token if time.monotonic() < expires else None

    def _cache_access_token(self, scope_key: str, access_token: str, expires_in: float) -> None:
        self._tokens[scope_key] = access_token, time.monotonic() + 0.9 * float(expires_in or 300)

    def column(self, score: sqlite3.Row) -> str:
        """The line item of a link whose launches name none: the one that it has, or else a new one."""
        granted = [
            SCOPE + name
            for name in ("lineitem", "lineitem.readonly")
            if SCOPE + name in score["scopes"].split()
        ]
        if not score["lineitems"] or not granted:
            raise Rejected(
                "The LMS gave this link no gradebook column. Make it a graded activity and open it again."
            )
        service = AssignmentsGradesService(
            self, cast(Any, {"scope": granted[:1], "lineitems": score["lineitems"]})
        )
        wanted = LineItem().set_resource_link_id(score["resource"]).set_score_maximum(score["max_score"])
        wanted.set_label(score["title"] or score["assignment"])
        with self._sorting_failures():
            found = service.find_or_create_lineitem(wanted, find_by="resource_link_id").get_id()
        if not found:
            raise Rejected("The LMS's gradebook column has no address.")
        return found

    def post(self, score: sqlite3.Row, lineitem: str, stamp: int) -> None:
        submitted = _iso(score["received"])
        canvas = {
            "new_submission": score["attempt"] > score["newest_delivered"],  # a resend uses up no attempt
            "submitted_at": submitted,  # so that an outage makes nobody late
            # Never prioritize_non_tool_grade: with it, Canvas ignores every score after the first.
        }
        grade = Grade().set_user_id(score["sub"]).set_timestamp(_iso(stamp))
        grade.set_score_given(score["score"]).set_score_maximum(score["max_score"])
        grade.set_activity_progress("Completed").set_grading_progress("FullyGraded")
        grade.set_extra_claims({"submission": {"submittedAt": submitted}, CANVAS: canvas})
        service = AssignmentsGradesService(
            self, cast(Any, {"scope": [SCOPE + "score"], "lineitem": lineitem})
        )
        # The library insists that the body of a success be JSON; the standard does not.
        with self._sorting_failures(), contextlib.suppress(requests.JSONDecodeError):
            service.put_grade(grade)

    def read(self, score: sqlite3.Row, lineitem: str) -> Result | None:
        """None if the platform does not let this tool read results."""
        if SCOPE + "result.readonly" not in score["scopes"].split():
            return None
        parts = urlsplit(lineitem)
        query = "&".join(filter(None, [parts.query, urlencode({"user_id": score["sub"]})]))
        address = parts._replace(path=parts.path.rstrip("/") + "/results", query=query).geturl()
        pages: Any = self.get_paginated_data([SCOPE + "result.readonly"], address, accept=RESULTS)
        with self._sorting_failures():
            try:  # a platform may ignore the filter, and list everyone
                results = (result for page in islice(pages, MAX_PAGES) for result in page["body"] or [])
                own: Any = next((result for result in results if str(result["userId"]) == score["sub"]), {})
            except LtiServiceException as error:
                if "invalid_scope" in error.response.text or isinstance(
                    self._meaning(error.response), Rejected
                ):
                    return None
                raise
        given = own.get("resultScore")
        return Result(None if given in (None, "") else float(given), float(own.get("resultMaximum") or 1))

    @contextlib.contextmanager
    def _sorting_failures(self) -> Iterator[None]:
        try:
            yield
        except LtiServiceException as error:
            raise self._meaning(error.response) from error
        except LtiException as error:
            raise Rejected(f"{error}.") from error
        except requests.RequestException as error:
            raise NotYet(f"The LMS could not be reached ({type(error).__name__}).") from error

    def _meaning(self, response: requests.Response) -> Exception:
        status, said = response.status_code, " ".join(response.text[:2000].split())
        said = printable(
            (response.reason if said in ("", "[]") else said)[:200]
        )  # as Moodle gives its reason
        retry_after = response.headers.get("Retry-After", "")
        wait_s = int(retry_after) if retry_after.isdecimal() else 0
        if "Authorization" not in response.request.headers:  # a fault of the registration, not of this score
            return NotYet(f"The LMS gave no access token (HTTP {status}). {said}".strip(), wait_s)
        if status in (401, 403):
            self._tokens.clear()
        passing = (
            status in (401, 408, 409, 423, 425, 429)  # 409 is Moodle's answer to an old timestamp
            or status >= 500
            or (status == 400 and "timestamp" in said.lower())  # and this is Canvas's
            or (status == 403 and "rate limit" in said.lower())
        )
        problem = f"The LMS answered HTTP {status}. {said}".strip()
        return NotYet(problem, wait_s) if passing else Rejected(problem)


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="milliseconds")
