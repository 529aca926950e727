"""`grader register`: tell the web service about an LMS, and print what the LMS must be told."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from grader.server import require_extra

TO_PASTE = """Paste these into the LMS:

  Domain                            {domain}
  Login (OIDC initiation) URL       {url}/lti/login
  Redirect URL                      {url}/lti/launch
  Target link and deep-linking URL  {url}/lti/launch
  Public key set (JWKS) URL         {url}/lti/jwks
  Services                          Deep Linking; Assignment and Grade Services (scores and line items)
  Privacy                           send the user's name
"""


def configure(parser: ArgumentParser) -> None:
    def option(name: str, help: str) -> None:
        parser.add_argument(name, type=str.strip, default="", help=help)

    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="as given to `grader serve`")
    option("--url", "the service's public address, such as https://grader.example.edu")
    parser.add_argument(
        "--lms",
        type=str.lower,
        choices=["d2l", "canvas", "moodle"],
        help="fills in that LMS's three addresses",
    )
    option("--issuer", "the LMS's issuer (platform id), exactly as it shows it")
    option("--client-id", "the id that the LMS gave this tool")
    parser.add_argument(
        "--deployment-id",
        type=str.strip,
        action="append",
        default=[],
        help="adds a deployment; may be repeated",
    )
    option("--auth-url", "the LMS's OIDC authentication address")
    option("--token-url", "the LMS's OAuth 2 token address")
    option("--keys-url", "the LMS's public key set address")
    option("--audience", "the audience of token requests, if it is not the token address (D2L's is known)")
    parser.add_argument("--remove", action="store_true", help="remove the given deployments, or else the LMS")


def run(args: Namespace) -> int:
    require_extra()
    from grader.server import registering
    from grader.server.database import Database

    if not (args.issuer or args.client_id or args.deployment_id or args.remove):
        _print_addresses(registering.tool_url(args.url))
        print("Nothing was registered. Run this again with --issuer, --client-id and --deployment-id.")
        return 0
    wanted = registering.Wanted(
        *(args.lms, args.issuer, args.client_id, tuple(filter(None, args.deployment_id)), args.url),
        *((args.auth_url, args.token_url, args.keys_url), args.audience),
    )
    with closing(Database(args.data)) as database:
        platform = (registering.remove if args.remove else registering.add)(database, wanted)
    deployments = ", ".join(platform.deployments) or "none"
    if args.remove:
        print(f"Removed; attempts and scores are kept. Deployments left: {deployments}.")
        return 0
    print(f"Registered {platform.issuer}, client {platform.client_id}, in {args.data}.")
    print(f"Deployments: {deployments}.\n")
    _print_addresses(platform.tool_url)
    print("From now on every page and upload needs a launch. A running service needs no restart.")
    return 0


def _print_addresses(url: str) -> None:
    print(TO_PASTE.format(url=url, domain=urlsplit(url).hostname))
