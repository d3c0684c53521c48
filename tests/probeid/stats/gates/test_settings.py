import math

import pytest

from probeid.errors import UsageError
from probeid.stats.gates.guarantees import guarantee
from probeid.stats.gates.settings import GateSettings


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"gate": "lucky"}, "lucky"),
        ({"distance": "cosine"}, "cosine"),
        *(({"delta": delta}, "--delta") for delta in (0, 1, -0.1, math.nan, 5e-324)),
        *(({"tolerance": tolerance}, "--tolerance") for tolerance in (1, -0.1, math.nan)),
        ({"gate": "exact", "distance": "structural"}, "exact gate"),
        ({"gate": "exact", "distance": "mmd"}, "exact gate"),
        ({"gate": "fixed", "draws": 0}, "--draws"),
        ({"gate": "fixed", "draws": 5, "full": True}, "--full"),
        ({"draws": 5}, "stops by itself"),
        ({"paper_form": True}, "--paper-form"),
    ],
)
def test_bad_settings_are_named(settings, named):
    with pytest.raises(UsageError, match=named):
        GateSettings(**settings)


def test_the_default_guarantee():
    assert guarantee(GateSettings(), 1) == (
        "A tool that differs on more than 5% of its bank beyond the trusted server's own noise is accepted"
        " with a chance of at most 1%, and an unchanged server is refused with a chance of at most 1%."
    )
    assert "9 candidates" in guarantee(GateSettings(), 9)


@pytest.mark.parametrize(
    "settings",
    [{"distance": "mmd"}, {"distance": "equality", "paper_form": True}, {"gate": "fixed"}, {"gate": "exact"}],
)
@pytest.mark.parametrize("candidates", [1, 4])
def test_a_missing_guarantee_is_stated(settings, candidates):
    assert "no guarantee" in guarantee(GateSettings(**settings), candidates).lower()
