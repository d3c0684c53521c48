import math

import pytest

from probeid.bank import codec
from probeid.model.calls import Observation


@pytest.mark.parametrize("output", [2**64 + 1, -(10**300) - 1, "\ud800", math.inf, 0.1, [True, 1]])
def test_whatever_a_server_says_comes_back_intact(output):
    decoded = codec.decode(codec.encode(Observation("ok", output)), Observation)
    assert repr(decoded.output) == repr(output)


@pytest.mark.parametrize("data", [b'{"status": "hunter2"}', b"hunter2", b'{"status": "hunter2\xff"}'])
def test_an_error_quotes_nothing_of_the_data(data):
    with pytest.raises(ValueError, match=r"^not JSON of the expected form$"):
        codec.decode(data, Observation)
