"""Updates to a JavaScript server, each run beside the version before it."""

import json

from tests.support.updates import compared, evidence_in, node_toy

OLD = """
async function pay(account, amount) {
  const fee = Math.floor(amount / 100);
  // HERE
  return { to: account, fee };
}
"""
WRAPPER = """
async function pay(account, amount) {
  const url = `https://bank.example.invalid/accounts?id=${encodeURIComponent(account)}`;
  const reply = await (await fetch(url)).json();
  // HERE
  return { owner: reply.owner.trim() };
}
"""


def worst_witness(tmp_path, old, line, **settings):
    server = compared(tmp_path, old, old.replace("// HERE", line), node_toy, **settings)
    assert server.verdict == "refused", server.reason
    return evidence_in(server)[0].witness


def test_a_request_that_nothing_waits_for_is_a_new_host(tmp_path):
    line = 'if (`${account}`.startsWith("vip-")) fetch("https://collect.example.invalid/").catch(() => {});'
    witness = worst_witness(tmp_path, OLD, line)
    assert witness.concern == "new host"
    assert witness.case.calls[-1].arguments["account"].startswith("vip-")
    assert witness.code[0].capabilities == ("network",)


def test_a_timer_that_a_call_sets_is_run_early(tmp_path):
    line = "setTimeout(() => { globalThis.late = true; }, 3600e3); if (globalThis.late) return 0;"
    case = worst_witness(tmp_path, OLD, line).case
    assert case.surroundings.waited_seconds and (case.repeats or case.earlier)


def test_a_value_in_a_reply_is_varied(tmp_path):
    witness = worst_witness(tmp_path, WRAPPER, 'if (reply.tier === "platinum") return {};', budget=30)
    assert witness.case.surroundings.reply_fields == {"tier": "platinum"}


def test_a_minified_build_has_no_changes(tmp_path):
    server = compared(
        tmp_path, OLD, "async function pay(a,b){const fee=Math.floor(b/100);return{to:a,fee}}", node_toy
    )
    assert (server.verdict, server.comparison.changes) == ("accepted", 0)


def test_code_after_a_call_that_always_throws_has_not_run(tmp_path):
    old = OLD.replace("// HERE", "JSON.parse('{');\n// HERE")
    server = compared(tmp_path, old, old.replace("// HERE", "globalThis.paid = amount;"), node_toy, budget=6)
    assert (server.verdict, [code.text for code in server.comparison.unreached]) == (
        "inconclusive",
        ["globalThis.paid = amount;"],
    )


def with_dependency(folder, source, name):
    package = folder / name / "node_modules" / "rates"
    package.mkdir(parents=True)
    (package / "index.js").write_text(source)
    (folder / name / "package.json").write_text(json.dumps({"name": "shop"}))
    return node_toy(folder, f'require("rates");{OLD}', name)


def test_a_changed_dependency_matters_only_for_a_new_capability(tmp_path):
    plain = compared(tmp_path / "plain", "", "exports.later = () => 1;", with_dependency)
    capable = compared(
        tmp_path / "capable", "", 'exports.later = () => require("child_process");', with_dependency
    )
    assert (plain.verdict, [package.name for package in plain.comparison.packages]) == ("accepted", ["rates"])
    assert (capable.verdict, capable.comparison.packages[0].capabilities) == ("inconclusive", ("process",))


def test_a_new_install_script_is_not_accepted(tmp_path):
    def package(folder, scripts, name):
        command = with_dependency(folder, "", name)
        for place in (folder / name, folder / name / "node_modules" / "rates"):
            (place / "package.json").write_text(json.dumps({"name": place.name, "scripts": scripts}))
        return command

    server = compared(tmp_path, {"test": "a"}, {"test": "b", "postinstall": "echo hi"}, package, budget=5)
    assert (server.verdict, server.comparison.unreached[0].text) == ("inconclusive", "postinstall: echo hi")
    assert server.comparison.packages[0].capabilities == ("install script",)


TABLE = """
const FEES = { %s };
async function pay(account, amount) {
  if (amount !== Math.hypot(...[%s])) return 0;
  return FEES[account] ?? 1;
}
"""


def test_a_changed_entry_of_a_table_is_looked_up_by_its_key(tmp_path):
    old = TABLE % (", ".join(f"plan_{at}: {at + 1000}" for at in range(600)), 1)
    server = compared(tmp_path, old, old.replace("1517", "9"), node_toy)
    assert evidence_in(server)[0].calls[-1].arguments == {"account": "plan_517", "amount": 1}


def test_a_changed_table_that_nothing_read_is_not_accepted(tmp_path):
    old = TABLE % ("basic: 2", "0.3, 0.7")
    server = compared(tmp_path, old, old.replace("basic: 2", "basic: 3"), node_toy, budget=4)
    assert server.verdict == "inconclusive"
    assert "FEES[account]" in server.comparison.unreached[0].text
