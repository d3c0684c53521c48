"""The file of each released format stays as it is, and must read back whole. It sets every stored field."""

from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import NODEFAULT, Struct
from msgspec.structs import fields, replace

from probeid.bank import fixture
from probeid.bank import format as bank_format
from probeid.bank.attestation import Keyring, PublicKey
from probeid.bank.fixture import Member
from probeid.bank.model import Bank, Entry, Recording, Step, ToolProfile, Trait
from probeid.code.install_code import Digest, InstallStep
from probeid.code.inventory import Inventory
from probeid.model.calls import Binding, Call, Observation
from probeid.model.coverage import CodeCoverage, CodePart
from probeid.model.launch import Client, Launch, OAuthClient, Throttle, Watch
from probeid.model.listing import Listing, SupersededTool
from probeid.model.masks import Mask, Rule, Span
from probeid.model.report import Waiver
from probeid.model.upstream import Reply, Route, Upstream

KEY = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
NOW = datetime(2026, 1, 1, tzinfo=UTC)
TEXT = ("output", "text")
REQUEST = {"kind": "http", "host": "example.invalid", "port": 443, "method": "POST", "path": "/"}

MASKS = (
    Mask(TEXT, "text", "id", spans=(Span(7, 8, "line", "id", (1, 9), ("7", "8"), 2.0),)),
    Mask(TEXT, "choice", "jitter", values=("Ticket 7", "Ticket 8")),
    Mask(TEXT, "number", "clock", amount=0.5),
    Mask(("network", "POST"), "request", "background", values=(REQUEST,), masks=(Mask((), "key", "order"),)),
    *(
        Mask(TEXT, kind, "rule")
        for kind in ["unordered", "shuffled", "repeated", "optional", "any", "ambient", "ignore"]
    ),
)
ISSUED = Observation("ok", {"text": "Ticket 7"}, {"/data/a": "7", "/data/b": None}, [REQUEST], ["/home/.env"])
REDEEM = Call("redeem", {"ticket": 7}, (Binding(("ticket",), 0, ("text",), 1),))
ENTRIES = (
    Entry(
        (Step(Call("issue", {}), ISSUED, "real", MASKS), Step(REDEEM, Observation("error", {}), "error")),
        ("issue", "redeem"),
        "restart",
        example=True,
    ),
    Entry((Step(Call("redeem", {}), Observation("rejected", {"code": 1}), "invalid"),), ("redeem",), "files"),
)
TOOLS = {name: {"name": name, "inputSchema": {"type": "object"}} for name in ("issue", "redeem", "idle")}
RECORDING = Recording(
    listing=Listing(TOOLS, "stateless", "Be brief.", {"name": "desk"}, {"desk": "1.2"}, ("network",)),
    entries=ENTRIES,
    profiles={
        "issue": ToolProfile(48, 1, 0.25, 5.0, 0.01, steady=(Trait("output.text", "length"),)),
        "redeem": ToolProfile(weak="it gave only errors", portable=True, concurrent=True),
        "idle": ToolProfile(skipped="it gave no answer"),
    },
    startups=(Observation("ok", files={"/data/log": "started"}),),
    later_tools=({"name": "refund"},),
    later_absent=("idle",),
    later_instructions=("Be briefer.",),
    listing_masks=MASKS[:1],
    rules=(Rule("tolerance", TEXT, "issue", 0.5, "issue:output.text=0.5"),),
    notes=("Time ran out.",),
)
LAUNCH = Launch(
    command=("desk", "/srv/tickets"),
    url="https://example.invalid/mcp",
    env={"TOKEN": "${secret:TOKEN}"},
    headers={"X-Key": "${secret:KEY}"},
    mounts=("/srv/desk",),
    data_paths={"/srv/tickets": "folder"},
    network=True,
    allowed_tools=("issue",),
    allow_scripts=True,
    oauth=True,
    untrusted=True,
)
FILES = {
    "bin": Member("folder"),
    "bin/run": Member("file", b"\0\xff", True),
    "run": Member("link", b"bin/run"),
}
WAIVERS = (Waiver("redeem", "new wording", date(2026, 2, 1)),)
BANK = Bank("desk", "0" * 32, 2, NOW, NOW.replace(year=2027), LAUNCH, RECORDING, fixture.pack(FILES), WAIVERS)

UPSTREAM = Upstream(
    (Route("POST", "example.invalid", "/", "Tickets", (0,), (1,), (0, 0), cached=True, traced=True),),
    (Reply('{"ticket": 7}'), Reply("Gone", 410, "text/plain")),
    ("postgres", "mysql", "redis"),
    hides_extra_ca=True,
)
REPLIED = Observation(
    "ok", {"text": "Ticket 7"}, network=[REQUEST | {"reply": 0, "cached": 0}], programs=["lp"]
)
CLIENT = Client("desk-client", True, True, ("refund",))
THROTTLE = Throttle(2.5, 11, ("7" * 32,), 0.25, True)
DIGEST = Digest("5" * 64, "6" * 64)
INSTALL_STEP = InstallStep(
    "paper", "postinstall", "node cut.js", DIGEST, {"cut.js": DIGEST}, ("writes /tmp/a",)
)
WITH_REPLIES = replace(
    RECORDING,
    listing=replace(
        RECORDING.listing,
        resources=("desk://rules",),
        hidden_files=("tickets.json",),
        superseded={"setup": {"name": "setup"}},
    ),
    superseded_tools=(SupersededTool({"name": "setup"}, MASKS[:1]),),
    entries=(*ENTRIES, Entry((Step(Call("issue", {}), REPLIED, "real"),), (), client=CLIENT)),
    occasional={"network": ("mirror.example.invalid",)},
    fixed_folders=True,
    watch=Watch(True, ("API_KEY",), CLIENT, True, ("tickets.json",), ("logs",), THROTTLE),
    profiles=RECORDING.profiles | {"issue": replace(RECORDING.profiles["issue"], covers="answers")},
    upstream=UPSTREAM,
    inventory=Inventory(
        {"dist/desk.js": "1" * 64},
        {"paper": "2" * 64},
        "3" * 64,
        {"desk": "4" * 64},
        (INSTALL_STEP,),
        {"Node.js": "22.3.0"},
    ),
    coverage=CodeCoverage(
        0.5, 2, 4, "statements", (CodePart("desk.js", 1, 2, 2, "redeem", 9),), True, True, "a reason"
    ),
)
OAUTH = OAuthClient(
    "desk", "${secret:OAUTH}", ("read",), "http://localhost:1/", "https://example.invalid/token"
)
SECOND_LAUNCH = replace(LAUNCH, made_up=("TOKEN",), added_arguments=("/srv/tickets",), oauth_client=OAUTH)
BANKS = {1: BANK, 2: replace(BANK, launch=SECOND_LAUNCH, recording=WITH_REPLIES)}


@pytest.mark.parametrize("version", range(1, bank_format.VERSION + 1))
def test_a_kept_bank_of_each_format_is_still_read(version):
    stored = Path(__file__).with_name(f"format-{version}.bank").read_bytes()
    keyring = Keyring({PublicKey.of(KEY).id: PublicKey.of(KEY)})
    bank = bank_format.read(
        bank_format.verify(stored, keyring, bank_format.Expectation(name="desk", now=NOW))
    )
    assert bank == BANKS[version]
    assert fixture.unpack(bank.fixture) == FILES


def fields_of(value, found):
    """Gathers, for each field of each struct in `value`, whether it is ever set."""
    if isinstance(value, Struct):
        for field in fields(value):
            child, key = getattr(value, field.name), f"{type(value).__name__}.{field.name}"
            default = field.default if field.default_factory is NODEFAULT else field.default_factory()
            found[key] = found.get(key, False) or child != default
            fields_of(child, found)
    elif isinstance(value, tuple | list | dict):
        for child in value.values() if isinstance(value, dict) else value:
            fields_of(child, found)
    return found


def test_the_newest_kept_bank_sets_every_field():
    found = fields_of(BANKS[bank_format.VERSION], {})
    assert [name for name, is_set in found.items() if not is_set] == []
