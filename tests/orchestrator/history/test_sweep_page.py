"""The page of a large sweep, as a browser shows it."""

import pytest

from probeid import limits
from probeid_orchestrator.history.database import open_history
from probeid_orchestrator.history.model import ServerRecord, SweepSummary, ToolRecord
from probeid_orchestrator.history.views.sweep_page import write_sweep_page
from probeid_orchestrator.reports.text import printable
from tests.support.browser import inspect
from tests.support.reports import HOSTILE

SERVERS = 2500
TEXTS = (*HOSTILE, "</script><script>document.title = 'ran'</script>", "<!--<script>")
DRIFT = ("changed value", "added text", "new host", "install code")

INSPECTOR = """<iframe src="census.html" width="1200"></iframe><iframe src="census.html" width="420"></iframe>
<script>onload = () => {
  const [wide, narrow] = [frames[0].document, frames[1].document];
  const texts = selector => [...wide.querySelectorAll(selector)].map(element => element.textContent);
  const names = () => texts("#rows td:first-child");
  const enter = (id, value) => {
    wide.getElementById(id).value = value;
    wide.getElementById(id).dispatchEvent(new Event("input"));
    return names();
  };
  const facts = {first: names(), loaded: texts("script, img, link, iframe").length};
  wide.getElementById("more").click();
  facts.more = names().length;
  facts.searched = enter("search", "SERVER-1234 accepted");
  enter("search", "");
  facts.errors = enter("verdict", "error");
  facts.found = texts("#found");
  const planted = wide.createElement("script");
  planted.textContent = "document.title = 'ran'";
  wide.body.append(planted);
  Object.assign(facts, {
    title: wide.title,
    sections: [...wide.querySelectorAll("section")].map(section => section.id),
    kinds: texts("#new .kind > summary").map(text => text.trim()),
    timelines: texts("details.server").length,
    trend: texts("#trend tbody tr").map(row => row.trim().split(/\\s+/).slice(-6)),
    problems: texts("header li"),
    overflows: [wide, narrow].map(({documentElement: page}) => page.scrollWidth > page.clientWidth),
  });
  document.body.textContent = "FACTS" + JSON.stringify(facts) + "END";
}</script>"""


def records(run):
    for number in range(SERVERS - len(TEXTS)):
        is_drift = run == 2 and number < 240
        verdict = "refused" if is_drift else "accepted"
        yield ServerRecord(
            run=run,
            name=f"server-{number}",
            verdict=verdict,
            new_drift=is_drift,
            concern=DRIFT[number % 4] if is_drift else None,
            tools=(
                ToolRecord(TEXTS[number % len(TEXTS)], verdict, example=TEXTS[-2]),
                ToolRecord("b", "accepted", weak=True),
            ),
        )
    for text in TEXTS:
        yield ServerRecord(run=run, name=text, verdict="error", reason=text, version=text, cause=text)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with open_history(folder, create=True) as history, history.transaction():
        for run in (history.begin(TEXTS[-2]).id for _ in range(2)):
            for record in records(run):
                history.add(record)
            history.finish(run)
        summary = SweepSummary(
            verdict="refused",
            run=2,
            guarantee="",
            delta=0.01,
            fdr=0.05,
            seeded=False,
            counts=history.tally(2, "verdict"),
            causes=history.tally(2, "cause"),
            short_draws=0,
            unchecked={"left": TEXTS[-2]},
        )
        with (folder / "census.html").open("w", encoding="utf-8") as out:
            write_sweep_page(history, summary, 30, out)
    return inspect(folder, INSPECTOR)


def test_it_opens_with_new_drift_by_kind_and_then_the_trend(page):
    assert page["sections"] == ["new", "trend", "all"]
    assert page["kinds"] == [
        "60 Runs other code when it is installed",
        "60 Contacts a new host",
        "60 Adds text that the model will read",
        "60 Gives other values",
    ]
    ran = f"{1 - len(TEXTS) / SERVERS:.1%}"
    assert page["trend"] == [["2,500", ran, "50.0%", "0", drift, "0"] for drift in ("240", "0")]


def test_only_a_part_is_laid_out_and_search_reaches_the_rest(page):
    assert (page["timelines"], len(page["first"]), page["more"]) == (limits.CENSUS_PAGE_TIMELINES, 100, 200)
    assert page["first"][0] == "server-103"
    assert page["searched"] == ["server-1234"]
    assert page["found"] == [f"{len(TEXTS)} of 2,501"]
    assert page["overflows"] == [False, False]


def test_what_a_server_said_stays_text_and_no_other_script_runs(page):
    assert (page["title"], page["loaded"]) == ("ProbeID census", 2)
    assert set(page["errors"]) == set(map(printable, TEXTS))
    assert page["problems"] == [f"1 server: {TEXTS[-2]}"]
