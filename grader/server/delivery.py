"""Sends scores until each is taken or refused, with a thread per platform so that none waits on another."""

import logging
import sqlite3
import threading
import time

from grader.server import platforms
from grader.server.database import Database
from grader.server.gradebook import Gradebook, NotYet, Rejected
from grader.server.platforms import ToolKey

log = logging.getLogger(__name__)

MAX_DELAY_S = 300  # between tries of one score
MAX_PAUSE_S = 5  # between requests to a platform that keeps failing
TRIES_TO_CONFIRM = 3

PENDING = """FROM scores JOIN links ON links.id = scores.link JOIN people ON people.id = scores.person
    JOIN attempts ON attempts.number = attempt WHERE scores.state = 'pending' AND links.platform = ?"""


class Delivery:
    def __init__(self, database: Database, key: ToolKey) -> None:
        self._database = database
        self._key = key
        self._stopping = threading.Event()
        self._couriers: dict[int, threading.Thread] = {}

    def start(self) -> None:
        threading.Thread(target=self._supervise, daemon=True).start()

    def stop(self) -> None:
        with self._database.transaction():
            self._stopping.set()

    def _supervise(self) -> None:
        """Another process registers platforms, but they have no scores until this one commits a launch."""
        with self._database.changed:
            while not self._stopping.is_set():
                for (platform_id,) in self._database.all("SELECT id FROM platforms"):
                    if platform_id not in self._couriers:
                        courier = threading.Thread(target=self._work, args=(platform_id,), daemon=True)
                        self._couriers[platform_id] = courier
                        courier.start()
                self._database.changed.wait()

    def _work(self, platform_id: int) -> None:
        gradebook, pause_s = None, 0.0
        while not self._stopping.wait(pause_s):
            try:
                if not (platform := platforms.find(self._database, platform_id)):
                    pause_s = MAX_PAUSE_S
                    continue
                if not gradebook or gradebook.platform != platform:
                    gradebook = Gradebook(platform, self._key)
                score = self._next(platform_id)
                failure = self._deliver(gradebook, score) if score else None
            except Exception:  # a full disk, say; the score stays pending
                log.exception("Delivery to an LMS failed.")
                failure = NotYet("", MAX_PAUSE_S)
            if failure:
                pause_s = max(min(2 * pause_s + 0.05, MAX_PAUSE_S), min(failure.retry_after_s, MAX_DELAY_S))
            else:
                pause_s = 0

    def _next(self, platform_id: int) -> sqlite3.Row | None:
        """A score that is due, fresh ones first; or None, after waiting for something to change."""
        with self._database.changed:
            now = time.time()
            score = self._database.first(
                f"""SELECT scores.*, sub, resource, links.assignment, title, lineitem, lineitems, scopes,
                    score, max_score, received {PENDING} AND scores.due <= ?
                    ORDER BY scores.tries, scores.due LIMIT 1""",
                *(platform_id, now),
            )
            if not score and not self._stopping.is_set():
                (due,) = self._database.one(f"SELECT min(scores.due) {PENDING}", platform_id)
                self._database.changed.wait(due and due - now)
            return score

    def _deliver(self, gradebook: Gradebook, score: sqlite3.Row) -> NotYet | None:
        try:
            if not (lineitem := score["lineitem"]):
                lineitem = gradebook.column(score)
                self._database.run("UPDATE links SET lineitem = ? WHERE id = ?", lineitem, score["link"])
            self._post_and_confirm(gradebook, score, lineitem)
        except Rejected as error:
            self._record(score, "refused", str(error))
        except NotYet as error:
            self._record(score, "pending", str(error))
            return error
        except Exception:
            log.exception("The answer of %s was not understood.", gradebook.platform.issuer)
            self._record(score, "pending", "The LMS's answer was not understood.")
            return NotYet("")
        return None

    def _post_and_confirm(self, gradebook: Gradebook, score: sqlite3.Row, lineitem: str) -> None:
        """Where results can be read, a grade that we did not send is left for the instructor to give up."""
        database, who = self._database, (score["link"], score["person"])
        share = score["score"] / score["max_score"]
        # Noted first, since a post may land though its answer is lost.
        database.run("INSERT OR IGNORE INTO replaceable VALUES (?, ?, ?)", *who, share)
        ours = database.all("SELECT share FROM replaceable WHERE (link, person) = (?, ?)", *who)
        before = gradebook.read(score, lineitem)
        if before and before.score is not None and not any(before.is_near(each) for (each,) in ours):
            problem = (
                f"The gradebook holds {before.score:g}/{before.maximum:g}, which the grader did not send."
            )
            return self._record(score, "typed", problem, typed=before.share)
        gradebook.post(score, lineitem, self._stamp(score["person"]))
        database.run(
            "UPDATE scores SET newest_delivered = max(newest_delivered, ?3) WHERE (link, person) = (?1, ?2)",
            *(*who, score["attempt"]),
        )
        after = gradebook.read(score, lineitem) if before else None
        # An LMS may store another number, as under a late policy of its own. It is then enough that it moved.
        if after and (
            after.score is None or not (after.is_near(share) or after != before or score["confirmed"])
        ):
            shown = "no grade" if after.score is None else f"{after.score:g}/{after.maximum:g}"
            problem = (
                f"The LMS took the score, but its gradebook shows {shown}. Is the grade locked or overridden?"
            )
            # Some gradebooks take a moment to show a score.
            return self._record(score, "pending" if score["tries"] < TRIES_TO_CONFIRM else "refused", problem)
        with database.transaction():
            if after:
                database.run("DELETE FROM replaceable WHERE (link, person) = (?, ?)", *who)
                database.run("INSERT INTO replaceable VALUES (?, ?, ?)", *who, after.share)
            self._record(score, "delivered", "", confirmed=bool(after))

    def _stamp(self, person: int) -> int:
        """A whole second later than any sent for this person, since Moodle compares no finer."""
        with self._database.transaction():
            self._database.run(
                "UPDATE people SET stamp = max(stamp + 1, ?) WHERE id = ?", int(time.time()), person
            )
            return int(self._database.one("SELECT stamp FROM people WHERE id = ?", person)["stamp"])

    def _record(
        self,
        score: sqlite3.Row,
        state: str,
        problem: str,
        confirmed: bool = False,
        typed: float | None = None,
    ) -> None:
        if problem and problem != score["problem"]:
            log.warning("A score for %r is %s. %s", score["title"], state, problem)
        due = time.time() + min(2 ** min(score["tries"], 16), MAX_DELAY_S)
        self._database.run(  # no row matches if another attempt has come to count meanwhile
            """UPDATE scores SET state = ?, problem = ?, confirmed = ?, typed = ?, tries = tries + 1, due = ?
               WHERE (link, person, attempt) = (?, ?, ?)""",
            *(state, problem, confirmed, typed, due, score["link"], score["person"], score["attempt"]),
        )
