"""Reaching a real Redis: passwords, TLS, and what is said when that fails."""

import subprocess
from contextlib import closing

import pytest

from probeid.errors import CouldNotRunError, UsageError
from probeid_orchestrator.engine.executors.celery import CeleryExecutor
from probeid_workers.fleet.broker import Broker
from tests.support import fleet
from tests.support.command import Workspace
from tests.support.toy import toy

PASSWORD, ENCODED = "p@ss/w:rd#1", "p%40ss%2Fw%3Ard%231"


@pytest.mark.parametrize(
    "url",
    [
        "amqp://:hunter2@localhost",
        "localhost:6379",
        "redis://:hunter2/x@localhost",
        "redis://:hunter2#x@localhost",
        "redis://:hunter2@localhost:99999",
        "redis://:hunter2@localhost/first",
        "redis://:hunter2@localhost?ssl_ca_certs=ca.pem",
        "rediss://:hunter2@localhost?ssl_cert_reqs=none",
        "rediss://:hunter2@localhost?ssl_ca_certs=missing.pem",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(UsageError, match="broker URL") as raised:
        Broker.parse(url)
    assert "hunter2" not in str(raised.value)


def test_a_worker_without_a_broker_says_so_in_one_line(tmp_path):
    port = fleet.free_port()
    said = Workspace(tmp_path).run("worker", "--broker", f"redis://:hunter2@127.0.0.1:{port}", code=4).stderr
    assert said.startswith(f"probeid: Cannot use the broker at redis://127.0.0.1:{port}/0")
    assert said.count("\n") == 1 and "hunter2" not in said


def test_a_worker_without_a_sandbox_does_not_start(tmp_path, monkeypatch):
    with fleet.redis_server(tmp_path) as url:
        monkeypatch.setenv("PATH", str(tmp_path))
        assert "No sandbox is available" in Workspace(tmp_path).run("worker", "--broker", url, code=4).stderr


def test_a_broker_without_a_worker_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("probeid.limits.FIRST_WORKER_SECONDS", 0)
    with fleet.redis_server(tmp_path) as url, pytest.raises(CouldNotRunError, match="No worker is listening"):
        CeleryExecutor(url)


def test_a_password_and_mutual_tls(tmp_path):
    certificate, key, port = tmp_path / "redis.pem", tmp_path / "redis.key", fleet.free_port()
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 2"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    tls = ("--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", certificate)
    own = f"ssl_certfile={certificate}&ssl_keyfile={key}"
    url = f"rediss://:{ENCODED}@127.0.0.1:{port}/3?{own}&ssl_ca_certs={certificate}"
    batch, archive = fleet.batch_of(toy(tmp_path, "@tool\ndef hello(): return 'hello'"), [("hello", {})])

    with fleet.start_redis(tmp_path, 0, "--tls-port", port, *tls, "--requirepass", PASSWORD):
        with fleet.worker(url, "--concurrency", 1, "--allow-mount", tmp_path / "server") as worker:
            with closing(CeleryExecutor(url)) as executor:
                assert fleet.run_to_end(executor, batch, archive)[0] == ["hello"]
            assert PASSWORD not in worker.log and ENCODED not in worker.log
        with pytest.raises(CouldNotRunError, match="did not accept the password"):
            CeleryExecutor(url.replace(ENCODED, "wrong"))
        with pytest.raises(CouldNotRunError, match="untrusted certificate"):
            CeleryExecutor(url.partition("&ssl_ca_certs")[0])
        with pytest.raises(CouldNotRunError, match="untrusted certificate"):
            CeleryExecutor(url.replace("127.0.0.1", "localhost"))
