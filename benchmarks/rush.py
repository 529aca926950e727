"""A deadline rush on loopback: 300 uploads in 10 s, with the service killed once and the LMS down for a time.

Also times upload-to-report on an idle service. Exits 1 unless every acknowledged upload is graded and every
student's best score reaches the gradebook. Needs the `test` extra.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from lti_platform import Platform
from running_service import JSON, Client, Service

from grader.authoring.catalogue import load_catalogue
from grader.judge.assignment import load_assignment

RUSH_S = 10
KILL_AT_S = 4
LMS_DOWN_S = (2, 7)
GIVE_UP_S = 120
IDLE_UPLOADS = 30
UPLOADS_PER_STUDENT = 2


def spread(seconds):
    ordered = sorted(1000 * each for each in seconds)
    p95 = ordered[int(0.95 * (len(ordered) - 1))]
    return f"median {statistics.median(ordered):.0f} ms, p95 {p95:.0f} ms, worst {ordered[-1]:.0f} ms"


def idle_latency(service, sources):
    """From the start of the upload until the page with its report has arrived."""
    client, seconds = Client(service), []
    for source in sources:
        began = time.monotonic()
        url = client.upload(source)
        assert client.outcome(url)["state"] == "graded"
        client.page(url)
        seconds.append(time.monotonic() - began)
        time.sleep(0.05)
    return seconds


def hand_in(client, source, at, deadline):
    """Uploads at the given time, and again while the service is down, as a student would."""
    time.sleep(max(0, at - time.monotonic()))
    tries = 0
    while (began := time.monotonic()) < deadline:
        tries += 1
        try:
            return client.upload(source), time.monotonic() - began, tries
        except requests.RequestException:
            time.sleep(0.5)
    raise TimeoutError("The service did not come back.")


def disturb(service, platform, start):
    """Returns how long the service was down."""

    def outage(request):
        return ("", 503) if LMS_DOWN_S[0] < time.monotonic() - start < LMS_DOWN_S[1] else None

    platform.intercept = outage
    time.sleep(start + KILL_AT_S - time.monotonic())
    service.kill()
    service.start()
    return time.monotonic() - start - KILL_AT_S


def rush(service, platform, sources):
    users = [f"student-{n // UPLOADS_PER_STUDENT}" for n in range(len(sources))]
    random.Random(1).shuffle(users)
    clients = [Client(service).launch(platform, user) for user in users]
    start = time.monotonic() + 0.5
    deadline = start + GIVE_UP_S
    with ThreadPoolExecutor(len(sources)) as pool:
        times = (start + RUSH_S * n / len(sources) for n in range(len(sources)))
        sent = [pool.submit(hand_in, *each, deadline) for each in zip(clients, sources, times, strict=True)]
        down_s = disturb(service, platform, start)
        urls, waits, tries = zip(*(future.result() for future in sent), strict=True)

    best, graded = {}, 0
    for user, client, url in zip(users, clients, urls, strict=True):
        while (attempt := client.get(url, params={"wait": 5}, headers=JSON).json()).get("state") == "queued":
            if time.monotonic() > deadline:
                break
        if attempt.get("state") == "graded":
            graded += 1
            if not attempt["held"]:
                best[user] = max(best.get(user, 0), attempt["report"]["score"])
    graded_s = time.monotonic() - start
    while (delivered := sum(platform.scores(user)[-1:] == [best[user]] for user in best)) < len(best):
        if time.monotonic() > deadline:
            break
        time.sleep(0.05)

    print(f"Rush: {len(sources)} uploads by {len(set(users))} students in {RUSH_S} s")
    print(f"  service       killed at {KILL_AT_S} s, back {down_s:.1f} s later")
    print(f"  LMS           down from {LMS_DOWN_S[0]} s to {LMS_DOWN_S[1]} s")
    print(
        f"  acknowledged  {len(urls)} ({sum(n > 1 for n in tries)} sent again after the kill); {spread(waits)}"
    )
    print(f"  graded        {graded} of {len(urls)}, all read back by {graded_s:.1f} s")
    print(f"  delivered     {delivered} of {len(best)} best scores, by {time.monotonic() - start:.1f} s")
    return graded == len(urls) and delivered == len(best) > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uploads", type=int, default=300, choices=range(2, 601), metavar="2..600")
    count = parser.parse_args().uploads
    catalogue = load_catalogue(load_assignment("backprop"))
    correct = [catalogue.solution, *(variant.source for variant in catalogue.variants)]
    wrong = [mistake.source for mistake in catalogue.mistakes]
    choose = random.Random(0).choice
    sources = [f"{choose(choose([correct, wrong]))}\n# upload {n}\n" for n in range(count + IDLE_UPLOADS)]
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
        print(f"Idle, upload to report page: {spread(idle_latency(service, sources[count:]))}")
        with Platform(service.url) as platform:
            service.register(*platform.options())
            return 0 if rush(service, platform, sources[:count]) else 1


if __name__ == "__main__":
    sys.exit(main())
