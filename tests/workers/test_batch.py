from probeid.model.calls import Binding, Call
from probeid_workers.batch import run_batch
from probeid_workers.messages import Answered, Batch, Finished, Listed, Probe
from probeid_workers.server import ObservedServer
from tests.support.serving import NO_FILES, target_of, text_of
from tests.support.toy import toy

SOURCE = """
import os, time, uuid
served, tickets = [], set()

@tool
def count():
    served.append(1)
    return len(served)

@tool
def append():
    with open("log.txt", "a") as log:
        log.write("x")
    return open("log.txt").read()

@tool
def issue():
    tickets.add(ticket := str(uuid.uuid4()))
    return {"ticket": ticket}

@tool
def redeem(ticket: str):
    return ticket in tickets

@tool
def crash():
    os._exit(1)
"""


def probe(*tools, reset="none"):
    return Probe(tuple(Call(tool, {}) for tool in tools), reset, 30.0, tools)


def run(command, probes, cancelled=lambda messages: (), **settings):
    messages = []
    batch = Batch("b", target_of(command), tuple(probes), **settings)
    run_batch(batch, ObservedServer(batch.target, NO_FILES, {}), messages.append, lambda: cancelled(messages))
    assert [isinstance(message, Finished) for message in messages] == [False] * (len(messages) - 1) + [True]
    return messages


def answers(messages):
    return [message for message in messages if isinstance(message, Answered)]


def last_texts(messages):
    return [text_of(answer.observations[-1]) for answer in answers(messages)]


def test_probes_share_a_process_unless_one_asks_for_its_own(tmp_path):
    probes = [probe("count"), probe("count"), probe("count", reset="restart"), probe("count")]
    messages = run(toy(tmp_path, SOURCE), probes)
    assert last_texts(messages) == [1, 2, 1, 1]
    assert [answer.calls_before for answer in answers(messages)] == [0, 1, 0, 0]


def test_files_last_for_one_probe_and_are_reported(tmp_path):
    messages = run(toy(tmp_path, SOURCE), [probe("append", "append"), probe("append")])
    assert last_texts(messages) == ["xx", "x"]
    assert answers(messages)[1].observations[0].files == {"/data/log.txt": "x"}


def test_a_generated_id_is_passed_on_within_an_episode(tmp_path):
    binding = Binding(("ticket",), 0, ("content", 0, "text", "$json", "ticket"))
    calls = (Call("issue", {}), Call("redeem", {"ticket": "recorded"}, (binding,)))
    assert last_texts(run(toy(tmp_path, SOURCE), [Probe(calls, "none", 30.0)])) == [True]


def test_a_crash_ends_its_probe_and_not_the_batch(tmp_path):
    messages = run(toy(tmp_path, SOURCE), [probe("crash", "count"), probe("count")])
    assert [[seen.status for seen in answer.observations] for answer in answers(messages)] == [
        ["crash"],
        ["ok"],
    ]
    assert messages[-1].cause is None


def test_a_second_start_lists_again_and_is_a_new_process(tmp_path):
    messages = run(toy(tmp_path, SOURCE), [probe("count")] * 3, second_start=2)
    moments = [message.moment for message in messages if isinstance(message, Listed)]
    assert moments == ["start", "after use", "second start"]
    assert last_texts(messages) == [1, 2, 1]


def test_decided_tools_are_dropped_once_the_connection_is_deep_enough(tmp_path):
    probes = [probe("count")] * 4 + [probe("append")]
    messages = run(toy(tmp_path, SOURCE), probes, lambda _: {"count"}, min_calls=2)
    assert [answer.probe for answer in answers(messages)] == [0, 4]


def test_a_cancelled_batch_stops(tmp_path):
    messages = run(toy(tmp_path, SOURCE), [probe("count")] * 4, lambda seen: None if answers(seen) else ())
    assert last_texts(messages) == [1]


def test_a_missing_command_is_named():
    (finished,) = run(["no-such-program"], [probe("count")])
    assert finished.cause == "failed to start"
    assert "no-such-program" in finished.message
