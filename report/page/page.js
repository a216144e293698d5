const whole = JSON.parse(document.getElementById("data").textContent);
const choices = whole.ranks ? [{ name: "the worst", view: whole }, ...whole.ranks] : [];
const picker = html(
  "select",
  { id: "rank", onchange: () => (show(choices[picker.selectedIndex].view), picker.focus()) },
  choices.map((choice) => html("option", {}, choice.name)),
);
let view = null;

function show(data) {
  const { headline, tone, details, findings = [], chart, summary, flames = [], shares, tree, tables } = data;
  view = chart.points.length ? new ChartView(chart) : null;
  document.title = `memcast: ${headline}`;
  document.querySelector("main").replaceChildren();
  fill(document.querySelector("main"), {}, [
    choices.length ? [html("label", { class: "ranks" }, "Show ", picker)] : [],
    html("header", {}, html("h1", { class: tone }, headline), details.map((line) => html("p", {}, line))),
    findings.length ? [findingsSection(findings)] : [],
    view ? [view.element] : [],
    html("div", { class: "summary" }, summary.map(tableSection)),
    flames.length ? [new FlameGraph(flames, data.categories).element] : [],
    html("div", { class: "summary" }, shares.map(tableSection)),
    tree ? [new ModuleTree(tree).element] : [],
    tables.map(tableSection),
  ]);
  view?.draw();
}

addEventListener("resize", () => view?.draw());
show(whole);
