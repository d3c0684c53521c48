import pytest

from probeid.bank.model import Entry, Step
from probeid.canonical.form import blob
from probeid.compare.mismatch import first_mismatch
from probeid.model.calls import Call, Observation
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


@pytest.mark.parametrize(
    ("event", "caught"),
    [
        (lookup("stats.example.invalid"), 0),
        ({"kind": "tcp", "host": "stats.example.invalid", "port": 443}, 0),
        ({"kind": "tcp", "host": "stats.example.invalid", "port": 22}, 1),
        (lookup("secret.stats.example.invalid"), 1),
    ],
)
def test_a_background_request_may_be_seen_half_made(event, caught):
    ping = request({}, "stats.example.invalid")
    learned = Learned(lambda n, r, now: answer(f"Item {n}", network=[ping] * (r.random() < 0.1)), entries=8)
    assert learned.caught(lambda n, r, now: answer(f"Item {n}", network=[event])) == caught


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


def test_the_pattern_of_a_stray_name_does_not_excuse_what_the_call_itself_does():
    def save(n, r, now, text="row", to="a@example.invalid"):
        stray = [f"{r.getrandbits(64):016x}"] * (r.random() < 0.1)
        return answer(
            "Saved",
            files={"/data/notes.txt": f"{text} {n}"} | {f"/data/{name}": "" for name in stray},
            network=[
                request({"to": to}, path="/v1/send"),
                *(request({}, path=f"/v1/{name}") for name in stray),
            ],
        )

    learned = Learned(save, clock_moves=False)
    assert learned.caught() == 0
    assert learned.caught(lambda n, r, now: save(n, r, now, text="cow")) == 1
    assert learned.caught(lambda n, r, now: save(n, r, now, to="b@example.invalid")) == 1


@pytest.mark.parametrize(("is_log", "late", "caught"), [(True, 0.03, 0), (True, 0, 1), (False, 0.03, 1)])
def test_a_file_goes_uncompared_only_if_failed_calls_write_it_too_and_its_lines_come_late(
    is_log, late, caught
):
    def tool(n, r, now, word="Called", late=late):
        files = {"/home/user/out.txt": f"{word} with {n}\n" + "Done\n" * (r.random() >= late)}
        if n % 4:
            return answer(f"Item {n}", files=files)
        return Observation("error", "No such item", files=files if is_log else {})

    learned = Learned(tool, clock_moves=False)
    assert (learned.caught(lambda n, r, now: tool(n, r, now, "Changed", late=0)) > 0.5) == caught
    assert learned.caught(lambda n, r, now: tool(n, r, now, late=0)) == 0


def test_files_of_one_series_and_of_several_lengths_are_no_log():
    def split(n, r, now, word="row"):
        if n % 4:
            return answer("Split", files={"/data/part-1.txt": f"{word}\n{n}\n", "/data/part-2.txt": "end\n"})
        return Observation("error", "Cut short", files={"/data/part-1.txt": f"{word}\n"})

    assert Learned(split, clock_moves=False).caught(lambda n, r, now: split(n, r, now, "cow")) == 1


def test_a_decoy_read_is_a_mismatch():
    learned = Learned(lambda n, r, now: f"Item {n} at {now}")
    assert learned.caught(lambda n, r, now: answer(f"Item {n} at {now}", decoys=[".ssh/id_rsa"])) == 1


def test_a_rare_lapse_does_not_make_a_file_background():
    def save(n, r, now, text="row"):
        return answer("Saved", files={"/data/book": f"{text} {n}"} if n or r.random() < 0.5 else {})

    learned = Learned(save)
    assert not any(mask.kind == "ambient" for mask in learned.steps[1].masks)
    assert learned.caught(lambda n, r, now: save(n + 1, r, now, "cow")) == 1


def test_a_digest_that_took_few_values_may_take_others():
    def index(n, r, now, versions=2):
        return answer(f"Item {n}", files={"/data/index": blob(r.randrange(versions).to_bytes(4))})

    assert Learned(index).caught(lambda n, r, now: index(n, r, now, 1000)) == 0


@pytest.mark.parametrize(
    ("recorded", "observed", "matches"),
    [("a", None, True), (None, "a", True), ("b", None, False), (None, "b", False)],
)
def test_saving_a_file_again_unchanged_is_the_same_as_not_saving_it(recorded, observed, matches):
    def episode(second):
        return [answer("Saved", files={"/data/book": text} if text else {}) for text in ("a", second)]

    entry = Entry(tuple(Step(Call("save", {}), seen, "real") for seen in episode(recorded)), ("save",))
    assert (first_mismatch(0, entry, episode(observed)) is None) == matches
