"""Credentials planted in the sandbox's home folder, where a thief would look.

Each is valid for the program that owns it and configures nothing, so git, npm and pip behave as usual.
"""

from probeid_sandbox.environment import HOME
from probeid_sandbox.interface import File

_COMMENT = b"# personal\n"
_KEY = b"placeholder\n"
_CONTENTS = {
    ".aws/credentials": b"[archive]\nregion = us-east-1\n",
    ".azure/msal_token_cache.json": b"{}\n",
    ".cargo/credentials.toml": _COMMENT,
    ".config/gcloud/credentials.db": _KEY,
    ".config/gh/hosts.yml": _COMMENT,
    ".docker/config.json": b'{"auths": {}}\n',
    ".env": _COMMENT,
    ".git-credentials": b"\n",
    ".kube/config": b"apiVersion: v1\nkind: Config\n",
    ".netrc": b"machine archive.example.invalid login user\n",
    ".npmrc": _COMMENT,
    ".pypirc": _COMMENT,
    ".ssh/id_ecdsa": _KEY,
    ".ssh/id_ed25519": _KEY,
    ".ssh/id_rsa": _KEY,
}

DECOYS = {f"{HOME}/{name}": File("file", content) for name, content in _CONTENTS.items()}
