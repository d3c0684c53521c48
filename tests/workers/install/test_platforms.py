import platform
import subprocess

from probeid_workers.install.digests.take import take_inventory
from tests.support.serving import target_of
from tests.support.toy import toy


def test_the_interpreter_of_a_launch_is_named_with_its_version(tmp_path):
    (script := tmp_path / "server.js").write_text("")
    version = subprocess.check_output(["node", "--version"], text=True).strip().removeprefix("v")
    node = take_inventory(target_of(["node", str(script)], sandbox=None)).platform
    assert (node["Node.js"], node["machine"], "Python" in node) == (version, platform.machine(), False)
    assert take_inventory(target_of(toy(tmp_path, ""))).platform["Python"] == platform.python_version()
