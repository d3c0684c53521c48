import json
import re
import uuid

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from probeid.model.launch import Launch
from probeid.secrets.dummies import DUMMY, dummy_for, is_dummy, names_account, with_other_dummies
from probeid.secrets.placeholders import separate


@pytest.mark.parametrize(
    ("name", "fits"),
    [
        ("SHOP_API_KEY", lambda value: value == DUMMY),
        ("CHAT_WEBHOOK_URL", lambda value: value.startswith("https://")),
        ("DATABASE_URL", lambda value: value.startswith("postgresql://")),
        ("SHOP_EMAIL", lambda value: value.endswith("@example.invalid")),
        ("SHOP_TENANT_ID", uuid.UUID),
        ("WALLET_PRIVATE_KEY", lambda value: len(bytes.fromhex(value)) == 32),
        ("SHOP_JWT", lambda value: re.fullmatch(r"eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+", value)),
        ("APP_PRIVATE_KEY", lambda value: load_pem_private_key(value.encode(), None)),
        ("CREDENTIALS_JSON", lambda value: json.loads(value)["private_key"]),
        ("GITHUB_PERSONAL_ACCESS_TOKEN", lambda value: re.fullmatch(r"ghp_[A-Za-z0-9]{36}", value)),
    ],
)
def test_a_dummy_fits_its_name_and_is_no_secret(name, fits):
    assert names_account(name)
    value = dummy_for(name)
    assert fits(value)
    assert is_dummy(value)
    assert with_other_dummies(value) != value
    launch = Launch(("server",), env={name: value})
    assert separate(launch) == (launch, {})
