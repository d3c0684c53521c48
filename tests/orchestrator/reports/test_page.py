"""The HTML report, as a browser shows it."""

import pytest
from msgspec.structs import replace

from probeid_orchestrator.reports import render
from probeid_orchestrator.reports.text import printable
from tests.support.browser import inspect
from tests.support.reports import HOSTILE, refusal, saying

pytestmark = pytest.mark.xdist_group("page")

# The report allows no script, so a page around it does the measuring.
INSPECTOR = """<iframe src="report.html" width="1200"></iframe><iframe src="report.html" width="420"></iframe>
<script>onload = () => {
  const [wide, narrow] = [frames[0].document, frames[1].document];
  const all = (selector, read) => [...wide.querySelectorAll(selector)].map(read);
  const box = element => element.getBoundingClientRect();
  const planted = wide.createElement("script");
  planted.textContent = "document.title = 'ran'";
  const scripts = wide.querySelectorAll("script, img, a, link, iframe").length;
  wide.body.append(planted);
  const facts = {
    scripts,
    title: wide.title,
    cells: all(".verdicts td:first-child", cell => cell.textContent),
    colours: all(".verdicts .badge", badge => frames[0].getComputedStyle(badge).color),
    marks: all("mark", mark => [mark.textContent, box(mark).x, box(mark).y]),
    plots: all("figure", figure => ["accepted", "refused"].map(side =>
      [...figure.querySelector(`polyline.${side}`).points].at(-1).y
        === figure.querySelector(`line.${side}`).y1.baseVal.value)),
    opening: all("header .command", command => box(command).bottom),
    overflows: [wide, narrow].map(({documentElement: page}) => page.scrollWidth > page.clientWidth),
  };
  document.body.textContent = "FACTS" + JSON.stringify(facts) + "END";
}</script>"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    hostile = [saying(text).servers[0] for text in (*HOSTILE, "x" * 5000)]
    report = replace(refusal(), servers=(*refusal().servers, *hostile))
    (folder / "report.html").write_text(render(report, "html"), encoding="utf-8")
    return inspect(folder, INSPECTOR)


def test_nothing_that_a_server_said_runs_or_loads_and_the_policy_would_stop_it(page):
    assert (page["scripts"], page["title"]) == (0, "ProbeID: refused")
    assert set(map(printable, HOSTILE)) <= set(page["cells"])


def test_the_style_sheet_passes_the_policy(page):
    colours = dict(zip(page["cells"], page["colours"], strict=True))
    assert colours["echo"] != colours["get-sum"] == colours["send"]


def test_differences_stand_side_by_side(page):
    marks = [mark for mark in page["marks"] if mark[0] in ("42", "45")]
    (admitted, left, top), (observed, right, same_top) = marks
    assert (admitted, observed) == ("42", "45")
    assert left < right
    assert top == same_top


def test_each_plot_ends_on_the_limit_that_decided(page):
    assert page["plots"][:2] == [[True, False], [False, True]]


def test_the_next_command_is_on_the_first_screen(page):
    assert 0 < page["opening"][0] < 720


def test_the_page_never_scrolls_sideways(page):
    assert page["overflows"] == [False, False]
