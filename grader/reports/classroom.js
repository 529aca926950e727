// Sorts, searches and pages the class table. Rows stay strings of HTML until their page is shown.
"use strict";
const $ = (selector) => document.querySelector("#students " + selector);
const headings = [...$("thead tr").cells];
const pageRows = Number($("table").dataset.pageRows);
const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });
const entities = { amp: "&", lt: "<", gt: ">", quot: '"', "#x27": "'", nbsp: " " };
const rows = ($("tbody").innerHTML + $("#rest").textContent)
  .split("\n")
  .filter((html) => html.startsWith("<tr"))
  .map((html) => ({ html, state: html.split('"', 2)[1] }));
let shown = rows;
let start = 0;

const text = (html) =>
  html.replace(/<\/td>/g, " ").replace(/<[^>]*>/g, "").replace(/&([#\w]+);/g, (_, name) => entities[name]).trim();
const fold = (words) => words.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function show(from) {
  start = from;
  const end = Math.min(start + pageRows, shown.length);
  $("tbody").innerHTML = shown.slice(start, end).map((row) => row.html).join("");
  $("#count").textContent = shown.length
    ? `${(start + 1).toLocaleString()} to ${end.toLocaleString()} of ${shown.length.toLocaleString()}`
    : "No students match.";
  $("#previous").disabled = start === 0;
  $("#next").disabled = end === shown.length;
  $("#previous").hidden = $("#next").hidden = shown.length <= pageRows;
}

function filter() {
  const words = fold($("#search").value).split(/\s+/).filter(Boolean);
  const state = $("#state").value;
  shown = rows.filter(
    (row) =>
      (!state || (state === "waiting" ? row.state !== "graded" : row.state === state)) &&
      words.every((word) => (row.words ??= fold(text(row.html))).includes(word)),
  );
  show(0);
}

function sort(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const numeric = heading.classList.contains("number");
  for (const other of headings) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  for (const row of rows) row.key = text(row.html.split("<td>")[heading.cellIndex + 1]);
  const compare = numeric ? (a, b) => parseFloat(a) - parseFloat(b) : collator.compare;
  // An empty cell is not a zero: it goes last in both directions.
  rows.sort((a, b) => (a.key && b.key ? sign * compare(a.key, b.key) : !a.key - !b.key));
  filter();
}

function turn(pages) {
  show(start + pages * pageRows);
  $(".scroll").focus({ preventScroll: true }); // the button may just have been disabled
  $("h2").scrollIntoView();
}

for (const heading of headings) heading.firstChild.addEventListener("click", () => sort(heading));
$("#search").addEventListener("input", filter);
$("#state").addEventListener("change", filter);
$("#previous").addEventListener("click", () => turn(-1));
$("#next").addEventListener("click", () => turn(1));
document.querySelector("#all-waiting")?.addEventListener("click", () => {
  $("#search").value = "";
  $("#state").value = "waiting";
  filter();
});
for (const controls of document.querySelectorAll("#students .controls")) controls.hidden = false;
// After the browser has restored the search box, on the way back from a report.
addEventListener("pageshow", (event) => event.persisted || setTimeout(filter));
show(0);
