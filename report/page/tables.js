// Draws a Table of table.h. Long ones show this many rows at first, which keeps a large model's page quick.
const FIRST_ROWS = 25;
const LONGEST_UNBROKEN = 24;
const MOST_COLUMNS_WHEN_NARROW = 4;

function tableSection({ title, alignment, hasHeader, rows }) {
  const cell = (tag) => (text, column) => {
    const isLong = text.length > LONGEST_UNBROKEN;
    const kind = alignment[column] === ">" ? "number" : isLong ? "long" : "short";
    const heading = hasHeader ? rows[0][column] : null;
    return html(tag, { class: kind, "data-heading": heading }, isLong ? breakable(text) : text);
  };
  const line = (tag) => (cells) => html("tr", {}, cells.map(cell(tag)));
  const body = hasHeader ? rows.slice(1) : rows;
  const table = html(
    "table",
    { class: hasHeader && alignment.length > MOST_COLUMNS_WHEN_NARROW ? "wide" : null },
    hasHeader ? [line("th")(rows[0])] : [],
    body.slice(0, FIRST_ROWS).map(line("td")),
  );
  const showAll = (event) => {
    fill(table, {}, body.slice(FIRST_ROWS).map(line("td")));
    event.target.remove();
  };
  const more = html("button", { class: "framed", onclick: showAll }, `Show all ${body.length}`);
  return html("section", {}, html("h2", {}, title), table, body.length > FIRST_ROWS ? [more] : []);
}
