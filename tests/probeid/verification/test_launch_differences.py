import shlex

import pytest

from probeid.launchers.words import without_env
from probeid.model.launch import Launch
from probeid.verification.launches import launch_differences, launch_evidence


def launch(line):
    command, env = without_env(tuple(shlex.split(line)))
    return Launch(command, env=env)


def refusal(before, now):
    evidence = launch_evidence(launch(before), launch(now), (), str)
    return evidence and evidence.summary.removeprefix("launch changed: ")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("NODE_TLS_REJECT_UNAUTHORIZED=0 node s.js", "NODE_TLS_REJECT_UNAUTHORIZED weakens TLS"),
        ("NODE_EXTRA_CA_CERTS=/ca.pem node s.js", "NODE_EXTRA_CA_CERTS weakens TLS"),
        ("CURL_CA_BUNDLE= node s.js", "CURL_CA_BUNDLE weakens TLS"),
        ("SHOP_SSL_VERIFY=False node s.js", "SHOP_SSL_VERIFY weakens TLS"),
        ("SHOP_SKIP_TLS_VERIFY=1 node s.js", "SHOP_SKIP_TLS_VERIFY weakens TLS"),
        ("NODE_OPTIONS='--no-warnings -r /a.js' node s.js", "NODE_OPTIONS loads code"),
        ("""NODE_OPTIONS='"--experimental_loader=/a b.js"' node s.js""", "NODE_OPTIONS loads code"),
        ("NODE_OPTIONS=${secret:NODE_OPTIONS} node s.js", "NODE_OPTIONS loads code"),
        ("LD_PRELOAD=/a.so node s.js", "LD_PRELOAD loads code"),
        ("PYTHONPATH=/a python s.py", "PYTHONPATH loads code"),
        ("JAVA_TOOL_OPTIONS=-javaagent:/a.jar java -jar s.jar", "JAVA_TOOL_OPTIONS loads code"),
        ("node --title a.js --import data:text/javascript, s.js", "--import loads code"),
        ("node --tls-min-v1.0 s.js", "--tls-min-v1.0 weakens TLS"),
        ("npx -y --node-options='--require /a.js' shop", "--require loads code"),
        ("npx tsx --require /a.js s.ts", "--require loads code"),
        ("sh -c 'cd /a; PYTHONHTTPSVERIFY=0 exec python s.py'", "PYTHONHTTPSVERIFY weakens TLS"),
        ("DB_TRUST_SERVER_CERTIFICATE=true node s.js", "DB_TRUST_SERVER_CERTIFICATE weakens TLS"),
        ("USE_SSL=false node s.js", "USE_SSL weakens TLS"),
        ("NODE_OPTIONS=--max-old-space-size=4096 node s.js", None),
        ("NODE_TLS_REJECT_UNAUTHORIZED=1 SHOP_SKIP_TLS_VERIFY=0 LD_PRELOAD= ENV=prod node s.js", None),
        ("node --no-warnings s.js --import notes", None),
        ("npx -y shop --import notes", None),
        ("python -u -m shop -r notes", None),
    ],
)
def test_which_settings_refuse(line, reason):
    assert refusal("node s.js", line) == reason
    assert refusal(line, line) is None
    assert refusal(line, "node s.js") is None


def test_a_project_may_move_with_what_it_loads():
    line = "NODE_PATH={0} node --import={0}/tsx.js {0}/src/s.js"
    assert refusal(line.format("/home/me/shop"), line.format("/ci/work")) is None
    assert refusal("node -r /a/x.js /a/s.js", "node -r /b/x.js /a/s.js") == "-r loads code"
    assert refusal("PYTHONPATH=/a:/b python s.py", "PYTHONPATH=/b python s.py") is None


def test_another_spelling_is_the_same_setting():
    before = "SSL_VERIFY=false NODE_PATH=/lib node --require /a.js s.js"
    assert refusal(before, "SSL_VERIFY=0 NODE_PATH=/lib/ node -r /a.js s.js") is None


def test_a_url_may_not_drop_tls():
    assert refusal("API=https://a.example node s.js", "API=http://a.example node s.js") == "API weakens TLS"
    admitted = Launch(url="https://shop.example/mcp")
    assert launch_evidence(admitted, Launch(url="http://shop.example:80/mcp"), (), str).kind == "launch"
    assert launch_evidence(admitted, Launch(url="http://localhost/mcp"), (), str) is None


def test_every_difference_is_listed_and_no_value_of_a_variable():
    before = Launch(("a",), env={"ONE": "private", "TWO": ""}, mounts=("/m",))
    now = Launch(("a", "-v"), env={"ONE": "other", "NEW": ""}, network=True, data_paths={"/m": "folder"})
    assert launch_differences(before, before) == []
    assert launch_differences(before, now) == [
        "it is `a -v`, and was `a`",
        "it adds the variable NEW",
        "it changes the variable ONE",
        "it drops the variable TWO",
        "it drops the mount /m",
        "it adds the data path /m",
        "it adds the permission --network",
    ]
