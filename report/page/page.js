const data = JSON.parse(document.getElementById("data").textContent);
const view = data.chart.points.length ? new ChartView(data.chart) : null;

document.title = `memcast: ${data.headline}`;
fill(document.body, {}, [
  html("header", {}, html("h1", { class: data.tone }, data.headline), data.details.map((line) => html("p", {}, line))),
  view ? [view.element] : [],
  html("div", { class: "summary" }, data.summary.map(tableSection)),
  data.tree.rows.length ? [new ModuleTree(data.tree).element] : [],
  data.tables.map(tableSection),
]);
view?.draw();
