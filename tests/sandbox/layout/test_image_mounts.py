"""What an image is shown of its mounts, for a server or an install."""

import pytest

from probeid_sandbox.interface import SandboxError
from probeid_sandbox.layout import plan_for_image
from tests.support.client_configs import save
from tests.support.sandboxes import spec_of


def test_private_files_are_left_out_and_banks_are_refused(tmp_path):
    project, place = tmp_path / "project", tmp_path / "linked"
    for name in (".env", ".probeid/banks/a.bank", "store/runs/1", "wheels/a.whl", "token.json"):
        save(project, name, "")
    (project / "token.json").chmod(0o600)
    for name in ("vault/.env", "vault/token.json", "wheels/own/token.json"):
        save(project, name, "")
    (project / "vault").chmod(0o700), (project / "wheels/own").chmod(0o700)
    (project / "own.json").symlink_to("wheels/own/token.json")
    (project / "latest.whl").symlink_to("wheels/a.whl")
    (project / "settings").symlink_to(".env")
    place.symlink_to(project)

    spec = spec_of("true", mounts=(str(place),), stores=(str(project / "store"),))
    assert plan_for_image(spec, dropping=True).binds == {
        place / "wheels": project / "wheels",
        place / "latest.whl": project / "wheels/a.whl",
    }
    with pytest.raises(SandboxError, match="banks or keys"):
        plan_for_image(spec_of("true", mounts=(str(place / ".probeid"),)), dropping=False)
