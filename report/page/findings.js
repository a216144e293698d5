// The causes of the peak. Each row has the cells of findings_table.
function findingsSection(rows) {
  const withCode = (text) => text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? html("code", {}, part) : part));
  const item = ([size, line, cause, fix]) =>
    html(
      "li",
      {},
      html("p", {}, html("strong", {}, size), line ? [" at ", html("code", {}, breakable(line))] : []),
      html("p", {}, withCode(cause)),
      html("p", {}, html("strong", {}, "Fix: "), withCode(fix)),
    );
  return html("section", { class: "findings" }, html("h2", {}, "Why"), html("ul", {}, rows.map(item)));
}
