// What a server said is only ever assigned to textContent.
const ROWS_AT_A_TIME = 100;
const [search, verdict, found, rows, more, data] = ["search", "verdict", "found", "rows", "more", "servers"].map(id =>
  document.getElementById(id));
const servers = JSON.parse(data.textContent).map(cells => ({ cells, text: cells.slice(0, 4).join(" ").toLowerCase() }));
let matching = [];

function showMore() {
  for (const { cells } of matching.slice(rows.rows.length, rows.rows.length + ROWS_AT_A_TIME)) {
    const row = rows.insertRow();
    for (const text of cells) row.insertCell().textContent = text;
    row.cells[1].className = cells[1];
  }
  more.hidden = rows.rows.length === matching.length;
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  matching = servers.filter(({ cells, text }) =>
    ["", cells[1]].includes(verdict.value) && words.every(word => text.includes(word)));
  found.textContent = `${matching.length.toLocaleString("en")} of ${servers.length.toLocaleString("en")}`;
  rows.replaceChildren();
  showMore();
}

search.addEventListener("input", filter);
verdict.addEventListener("input", filter);
more.addEventListener("click", showMore);
filter();
