// Long tables show this many rows at first, which keeps a large model's page quick.
const FIRST_ROWS = 25;

function tableSection({ title, alignment, hasHeader, rows }) {
  const line = (tag) => (cells) =>
    html("tr", {}, cells.map((cell, column) => html(tag, { class: alignment[column] === ">" ? "number" : null }, cell)));
  const body = hasHeader ? rows.slice(1) : rows;
  const table = html("table", {}, hasHeader ? [line("th")(rows[0])] : [], body.slice(0, FIRST_ROWS).map(line("td")));
  const showAll = (event) => {
    fill(table, {}, body.slice(FIRST_ROWS).map(line("td")));
    event.target.remove();
  };
  const more = html("button", { class: "framed", onclick: showAll }, `Show all ${body.length}`);
  return html("section", {}, html("h2", {}, title), table, body.length > FIRST_ROWS ? [more] : []);
}

// Each row holds the sum, or the largest, over its module and all below it.
class ModuleTree {
  constructor({ title, signed, columns, ofLargest, rows }) {
    this.signed = signed;
    this.columns = columns;
    this.ofLargest = ofLargest;
    this.sortColumn = 0; // -1 is the name.
    this.descending = true;
    this.root = this.node("(model)");
    this.root.open = true;
    const nodes = rows.map((row) => this.insert(row));
    rows.forEach(({ values }, index) => {
      const { children } = nodes[index];
      const own = this.node("(its own)");
      own.values = own.values.map((_, column) => values[column] ?? 0);
      if (children.size > 0 && values.some(Boolean)) children.set(".", own); // No module is named so.
    });
    this.table = html("table", { class: "tree" });
    this.element = html("section", {}, html("h2", {}, title), this.table);
    this.draw();
  }

  node(name) {
    return { name, note: "", values: this.columns.map(() => 0), children: new Map(), open: false };
  }

  insert({ path, note, values }) {
    const trail = [this.root];
    for (const name of path ? path.split(".") : []) {
      const { children } = trail.at(-1);
      if (!children.has(name)) children.set(name, this.node(name));
      trail.push(children.get(name));
    }
    trail.at(-1).note = note;
    values.forEach((value, column) => {
      const combine = this.ofLargest.includes(column) ? Math.max : (a, b) => a + b;
      for (const node of trail) node.values[column] = combine(node.values[column], value);
    });
    return trail.at(-1);
  }

  order(a, b) {
    const ascending =
      this.sortColumn < 0
        ? a.name.localeCompare(b.name, undefined, { numeric: true })
        : Math.abs(a.values[this.sortColumn]) - Math.abs(b.values[this.sortColumn]);
    return this.descending ? -ascending : ascending;
  }

  heading(name, column) {
    const isSorted = column === this.sortColumn;
    const onclick = () => {
      this.descending = isSorted ? !this.descending : column >= 0;
      this.sortColumn = column;
      this.draw();
    };
    const direction = this.descending ? "descending" : "ascending";
    const attributes = { class: column < 0 ? null : "number", "aria-sort": isSorted ? direction : null };
    return html("th", attributes, html("button", { class: "bare", onclick }, name));
  }

  *rows(node, depth) {
    const onclick = () => {
      node.open = !node.open;
      this.draw();
    };
    const isParent = node.children.size > 0;
    const name = isParent ? html("button", { class: "bare", "aria-expanded": node.open, onclick }, node.name) : node.name;
    const indent = { style: `padding-left: ${16 * (isParent ? depth : depth + 1)}px` };
    const figures = node.values.map((value) => html("td", { class: "number" }, formatBytes(value, this.signed)));
    yield html("tr", {}, html("td", indent, name, " ", html("span", { class: "faint" }, node.note)), figures);
    if (!node.open) return;
    for (const child of [...node.children.values()].sort((a, b) => this.order(a, b))) yield* this.rows(child, depth + 1);
  }

  draw() {
    const headings = ["module", ...this.columns].map((name, index) => this.heading(name, index - 1));
    this.table.replaceChildren(html("tr", {}, headings));
    fill(this.table, {}, [...this.rows(this.root, 0)]);
  }
}
