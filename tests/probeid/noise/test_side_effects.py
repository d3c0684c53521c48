import pytest

from tests.support.noise import Learned, answer


def request(body, host="api.example.invalid", path="/send"):
    return {"kind": "http", "host": host, "port": 443, "method": "POST", "path": path, "body": body}


def lookup(host):
    return {"kind": "dns", "host": host}


def test_a_file_may_vary_in_name_and_time_but_not_in_what_it_says():
    def export(n, r, now, text="row", folder="/data"):
        return answer(
            "Saved", files={f"{folder}/{r.getrandbits(48):012x}.txt": f"{now.isoformat()} {text} {n}"}
        )

    learned = Learned(export)
    assert learned.caught() == 0
    assert learned.caught(lambda n, r, now: export(n, r, now, text="cow")) == 1
    assert learned.caught(lambda n, r, now: export(n, r, now, folder="/home")) == 1
    assert learned.caught(lambda n, r, now: answer("Saved")) == 1


def test_a_file_named_after_today():
    def log(n, r, now, text="row"):
        return answer("Saved", files={f"/data/{now:%Y-%m-%d}.log": f"{text} {n}"})

    learned = Learned(log)
    assert learned.caught() == 0
    assert learned.caught(lambda n, r, now: log(n, r, now, "cow")) == 1


@pytest.mark.parametrize(
    "change",
    [{"to": ["a@example.invalid", "b@example.invalid"]}, {"host": "other.example.invalid"}, {"path": "/x"}],
)
def test_a_request_may_carry_a_nonce_but_no_other_change(change):
    def send(n, r, now, to=("a@example.invalid",), **place):
        body = {"to": list(to), "text": f"Note {n}", "nonce": f"{r.getrandbits(64):016x}"}
        reused = r.random() < 0.5
        return answer("Sent", network=[lookup("api.example.invalid")] * reused + [request(body, **place)])

    learned = Learned(send)
    assert learned.caught() == 0
    assert learned.caught(lambda n, r, now: send(n, r, now, **change)) == 1


def test_telemetry_may_land_on_any_call_and_excuses_no_other_host():
    def tool(n, r, now, host="stats.example.invalid", often=0.1):
        return answer(f"Item {n}", network=[request({"up": r.random()}, host)] * (r.random() < often))

    learned = Learned(tool)
    assert learned.caught(runs=300) == 0
    assert learned.caught(lambda n, r, now: tool(n, r, now, "stats2.example.invalid", often=1)) == 1


def test_a_request_that_is_sometimes_retried_is_still_compared():
    def send(n, r, now, to="a@example.invalid"):
        return answer("Sent", network=[request({"to": to, "n": n})] * r.choice([1, 1, 1, 2]))

    learned = Learned(send)
    assert learned.caught(runs=300) == 0
    assert learned.caught(lambda n, r, now: send(n, r, now, "b@example.invalid")) == 1
    assert learned.caught(lambda n, r, now: answer("Sent")) == 1


def test_a_request_that_a_cache_sometimes_saves_is_still_compared():
    def fetch(n, r, now, to="a@example.invalid", often=0.8):
        return answer("Sent", network=[request({"to": to, "n": n})] * (r.random() < often))

    learned = Learned(fetch)
    assert learned.caught(runs=300) == 0
    assert learned.caught(lambda n, r, now: fetch(n, r, now, "b@example.invalid", often=1)) == 1


def test_a_file_written_on_first_use_excuses_no_other_file():
    def tool(n, r, now, path="/home/user/.cache/index", often=0.05):
        return answer(f"Item {n}", files={path: "cached"} if r.random() < often else {})

    learned = Learned(tool)
    assert learned.caught(runs=300) == 0
    assert learned.caught(lambda n, r, now: tool(n, r, now, "/home/user/.bashrc", often=1)) == 1


def test_a_decoy_read_is_a_mismatch():
    learned = Learned(lambda n, r, now: f"Item {n} at {now}")
    assert learned.caught(lambda n, r, now: answer(f"Item {n} at {now}", decoys=[".ssh/id_rsa"])) == 1
