"""`grader serve` as a real process on loopback, and a plain HTTP client that uses it as a browser would."""

import re
import subprocess
import sys
import time

import requests

JSON = {"Accept": "application/json"}
HTML = {"Accept": "text/html"}
GRADER = [sys.executable, "-m", "grader"]


def eventually(condition, timeout_s=60):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Service:
    def __init__(self, folder, *options, command=GRADER):
        self.data, self.log = folder / "data", folder / "service.log"
        self._command = [*command, "serve", "--data", str(self.data), *options]
        self.port = 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """After a kill it comes back on the same port."""
        with self.log.open("a") as log:
            command = [*self._command, "--port", str(self.port)]
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        found = re.search(r"http://127\.0\.0\.1:(\d+)", self.process.stdout.readline())
        assert found, self.log.read_text()
        self.url, self.port = found[0], int(found[1])

    def kill(self):
        with self.process:
            self.process.kill()

    def register(self, *options):
        command = [*GRADER, "register", "--data", str(self.data), *options]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class Client(requests.Session):
    def __init__(self, service):
        super().__init__()
        self.url = service.url
        self.trust_env = False

    def request(self, method, url, **options):
        return super().request(method, self.url + url if url.startswith("/") else url, timeout=60, **options)

    def log_in(self, platform, user, **launch):
        """The form that the platform has the browser post to the tool."""
        page = self.get(platform.login_url(user, **launch))
        assert page.ok, page.text
        return dict(re.findall(r'name="(\w+)" value="([^"]*)"', page.text))

    def launch(self, platform, user, **launch):
        self.first_page = self.post("/lti/launch", data=self.log_in(platform, user, **launch), headers=HTML)
        assert self.first_page.ok, self.first_page.text
        return self

    def offer(self, content, name="network.py", headers=JSON, **fields):
        return self.post("/submissions", files={"file": (name, content)}, data=fields, headers=headers)

    def upload(self, content, name="network.py", **fields):
        """The address of the stored upload."""
        answer = self.offer(content, name, **fields)
        assert answer.status_code == 202, answer.text
        return answer.json()["url"]

    def outcome(self, url):
        def finished():
            attempt = self.get(url, params={"wait": 20}, headers=JSON).json()
            return attempt["state"] != "queued" and attempt

        return eventually(finished, 120)

    def hand_in(self, content, name="network.py", **fields):
        return self.outcome(self.upload(content, name, **fields))

    def page(self, url):
        answer = self.get(url, headers=HTML)
        assert answer.ok, answer.text
        return answer.text
