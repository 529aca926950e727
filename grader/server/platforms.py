"""The registered LMSs ("platforms" in LTI), and the key with which this tool signs for them."""

import json
from dataclasses import dataclass
from urllib.parse import urlsplit

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from pylti1p3.registration import Registration

from grader.errors import UnusableInput
from grader.server.database import Database

LOOPBACK = ("127.0.0.1", "localhost", "::1")
USER_AGENT = "nn-grader"  # some LMSs' firewalls refuse the default agents of HTTP libraries
TIMEOUT_S = 10  # of every request to a platform


@dataclass(frozen=True)
class Platform:
    issuer: str
    client_id: str
    deployments: tuple[str, ...]  # none once it has been removed
    auth_url: str
    token_url: str
    keys_url: str
    audience: str  # of token requests
    tool_url: str  # this service, as that LMS's users reach it
    id: int = 0

    @property
    def launch_url(self) -> str:
        return f"{self.tool_url}/lti/launch"


def registered(database: Database) -> list[Platform]:
    rows = database.all("SELECT * FROM platforms WHERE deployments != '[]'")
    return [
        Platform(**{**row, "deployments": tuple(json.loads(row["deployments"]))}) for row in map(dict, rows)
    ]


def find(database: Database, platform_id: int) -> Platform | None:
    return next((platform for platform in registered(database) if platform.id == platform_id), None)


def needs_launch(database: Database) -> bool:
    """True from the first registration on: removing an LMS must not open a public service to everyone."""
    return database.first("SELECT 1 FROM platforms") is not None


def register(database: Database, platform: Platform) -> None:
    """Add a platform, or replace the settings of the one with this issuer and client id."""
    database.run(
        """INSERT INTO platforms VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
           ON CONFLICT (issuer, client_id) DO UPDATE SET
           deployments = ?3, auth_url = ?4, token_url = ?5, keys_url = ?6, audience = ?7, tool_url = ?8""",
        platform.issuer,
        platform.client_id,
        json.dumps(platform.deployments),
        platform.auth_url,
        platform.token_url,
        platform.keys_url,
        platform.audience,
        platform.tool_url,
    )


def secure_url(url: str, what: str) -> str:
    """The URL, if tokens can safely be sent to it."""
    try:
        parts = urlsplit(url)
        secure = parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK)
        if secure and parts.hostname and parts.port != 0 and url.isprintable() and " " not in url:
            return url
    except ValueError:
        pass
    raise UnusableInput(f"{what} must be an https:// address (http:// only on this machine), not {url!r}.")


def origin(url: str) -> str:
    """Scheme, host and port, as a browser writes them."""
    parts = urlsplit(url)
    default_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}"


@dataclass(frozen=True)
class ToolKey:
    private_pem: str
    public_pem: str

    @classmethod
    def load(cls, database: Database) -> "ToolKey":
        """The database's key, made on first use. It lives there so that one file is a whole backup."""
        pem, formats = serialization.Encoding.PEM, serialization.PrivateFormat
        with database.transaction():
            if not database.first("SELECT 1 FROM keys"):
                key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
                text = key.private_bytes(pem, formats.PKCS8, serialization.NoEncryption()).decode()
                database.run("INSERT INTO keys VALUES (?)", text)
        private = database.one("SELECT pem FROM keys")["pem"]
        public = serialization.load_pem_private_key(private.encode(), None).public_key()
        return cls(
            private, public.public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo).decode()
        )

    def registration(self, platform: Platform) -> Registration:
        """The platform and this key, as the LTI library takes them."""
        registration = Registration().set_issuer(platform.issuer).set_client_id(platform.client_id)
        registration.set_auth_token_url(platform.token_url).set_auth_audience(platform.audience)
        return registration.set_tool_private_key(self.private_pem).set_tool_public_key(self.public_pem)
