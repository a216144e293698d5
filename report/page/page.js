const whole = JSON.parse(document.getElementById("data").textContent);
const choices = whole.ranks ? [{ name: "the worst", view: whole }, ...whole.ranks] : [];
const picker = html(
  "select",
  { id: "rank", onchange: () => (show(choices[picker.selectedIndex].view), picker.focus()) },
  choices.map((choice) => html("option", {}, choice.name)),
);
let view = null;

function show(data) {
  view = data.chart.points.length ? new ChartView(data.chart) : null;
  document.title = `memcast: ${data.headline}`;
  document.querySelector("main").replaceChildren();
  fill(document.querySelector("main"), {}, [
    html("header", {}, html("h1", { class: data.tone }, data.headline), data.details.map((line) => html("p", {}, line))),
    choices.length ? [html("p", {}, html("label", {}, "Show ", picker))] : [],
    view ? [view.element] : [],
    html("div", { class: "summary" }, data.summary.map(tableSection)),
    data.tree.rows.length ? [new ModuleTree(data.tree).element] : [],
    data.tables.map(tableSection),
  ]);
  view?.draw();
}

show(whole);
