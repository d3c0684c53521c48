"""What a census reads in a server's start-up error, and which launch it verifies later."""

import pytest
from msgspec.structs import replace

from probeid.errors import StartError
from probeid.model.launch import Launch
from probeid.secrets.dummies import DUMMY, dummy_for
from probeid_orchestrator.census.amendments import amended_launch, as_recorded
from probeid_orchestrator.census.entries import Permissions
from probeid_orchestrator.census.made_up import value_for
from probeid_orchestrator.census.sources.launches import entries_of

LISTED = Launch(("npx", "x@1"), env={"KEY": DUMMY, "LEVEL": "3"}, untrusted=True, made_up=("KEY",))
URL = dummy_for("URL")


def amended(said):
    return amended_launch(LISTED, StartError("x exited with code 1.", said), {"SHOP_REGION": "eu"})


@pytest.mark.parametrize(
    ("said", "changed"),
    [
        ("ERROR: SITE_URL environment variable is required", {"SITE_URL": URL}),
        ("USE_CACHE is required, and must be a boolean", {"USE_CACHE": "false"}),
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


@pytest.mark.parametrize("name", ["PEM", "SERVICE_ACCOUNT_JSON"])
def test_a_private_key_that_is_made_anew_is_no_change(name):
    first, second = (replace(LISTED, command=("npx", "x", value_for(name))) for _ in range(2))
    assert first != second and as_recorded(second, first) == first
    own = replace(LISTED, command=("npx", "x", dummy_for(name)))  # As if the entry had set it.
    assert as_recorded(own, first) == own


def test_an_argument_that_only_looks_made_up_shows_its_change():
    old, new = (
        replace(LISTED, command=("npx", "x", f'{{"project_id": "{DUMMY}", "endpoint": "{host}.invalid"}}'))
        for host in ("old", "new")
    )
    assert as_recorded(new, old) == new


def test_the_text_around_a_made_up_part_of_a_variable_shows_its_change():
    def listed(host):
        variable = {"name": "LOGIN", "value": f"{host} {{pem}}", "variables": {"pem": {"isRequired": True}}}
        package = {"registryType": "npm", "identifier": "x", "environmentVariables": [variable]}
        (entry,) = entries_of({"name": "com.example/x", "packages": [package]}, "", Permissions())
        return entry.launch

    old, new = listed("old.invalid"), listed("new.invalid")
    assert as_recorded(listed("old.invalid"), old) == old
    assert as_recorded(new, old) == new != old
