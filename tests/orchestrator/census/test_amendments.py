"""What a census reads in a server's start-up error, and which launch it verifies later."""

import pytest
from msgspec.structs import replace

from probeid.errors import StartError
from probeid.model.launch import Launch
from probeid.secrets.dummies import DUMMY, dummy_for
from probeid_orchestrator.census.amendments import amended_launch, as_recorded

LISTED = Launch(("npx", "x@1"), env={"KEY": DUMMY, "LEVEL": "3"}, untrusted=True, made_up=("KEY",))
URL = dummy_for("URL")


def amended(said):
    return amended_launch(LISTED, StartError("x exited with code 1.", said), {"SHOP_REGION": "eu"})


@pytest.mark.parametrize(
    ("said", "changed"),
    [
        ("ERROR: SITE_URL environment variable is required", {"SITE_URL": URL}),
        ("KeyError: 'TEAM_NAME'", {"TEAM_NAME": DUMMY}),
        ("Missing variables:\n  - SITE_URL\n  - PASSWORD\nSee READ_ME", {"SITE_URL": URL, "PASSWORD": DUMMY}),
        (
            "1 validation error\nregion\n  Field required [type=missing, input_type=dict]",
            {"SHOP_REGION": "eu"},
        ),
        ('[{"path": [\n  "SITE_URL"\n ],\n "message": "Required"}]', {"SITE_URL": URL}),
        ("KEY must be at least 24 characters", {"KEY": DUMMY.ljust(24, "0")}),
        ("LEVEL must be one of: a, b", {}),
        ("Error [ERR_MODULE_NOT_FOUND]: package y not found\n  code: 'MODULE_NOT_FOUND'", {}),
        ("Set UV_INDEX_URL, NPM_CONFIG_REGISTRY and LD_PRELOAD", {}),
        ("Set SHOP_NAME, e.g. ${secret:key}", {"SHOP_NAME": DUMMY}),
    ],
)
def test_a_start_up_error_gives_the_next_variables(said, changed):
    assert amended(said).env == LISTED.env | changed


@pytest.mark.parametrize(
    "said",
    [
        "usage: x [--verbose] --site-url URL\nx: error: the following arguments are required: --site-url",
        "error: required option '--site-url <url>' not specified",
        "Error: Missing option '--site-url'.",
        "The --site-url flag is required",
    ],
)
def test_a_start_up_error_gives_the_next_flag(said):
    assert amended(said).command == (*LISTED.command, "--site-url", URL)


def test_what_was_made_up_is_kept_and_what_the_entry_changes_shows():
    recorded = amended("SITE_URL is not set\nMissing option '--shop'")
    assert as_recorded(LISTED, recorded) == recorded
    later = replace(LISTED, command=("npx", "x@2"), env={"KEY": "other", "SITE_URL": "its own"})
    verified = as_recorded(later, recorded)
    assert verified.command == ("npx", "x@2", "--shop", DUMMY)
    assert verified.env == {"KEY": DUMMY, "SITE_URL": "its own"}


def test_a_private_key_that_is_made_anew_is_no_change():
    first, second = (replace(LISTED, command=("npx", "x", dummy_for("PEM"))) for _ in range(2))
    assert first != second and as_recorded(second, first) == first
