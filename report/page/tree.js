// Draws the ModuleTable of module_table.h, whose rows open and sort.
const ROWS_OPENED = 24;
const LEAST_SHARE_OPENED = 0.1;

class ModuleTree {
  constructor({ title, caption, signed, columns, merged, apart }) {
    this.signed = signed;
    this.columns = columns;
    this.sortColumn = 0; // -1 is the name.
    this.descending = true;
    this.table = html("table", { class: "tree" });
    const merging = checkbox("Merge numbered modules", true, (isOn) => this.show(isOn ? merged : apart));
    const hint = html("span", { class: "faint" }, caption);
    const controls = html("div", { class: "controls" }, hint, apart ? [merging] : []);
    this.element = html("section", {}, html("h2", {}, title), controls, html("div", { class: "scrolls" }, this.table));
    this.show(merged);
  }

  // The heaviest rows are opened first, for as long as the table stays short.
  show(roots) {
    this.roots = roots;
    this.opened = new Set();
    const weight = (node) => Math.abs(node.values[0]);
    const least = LEAST_SHARE_OPENED * weight(roots[0]);
    const closed = [...roots];
    while (closed.length) {
      const node = closed.sort((a, b) => weight(a) - weight(b)).pop();
      const hasRoom = this.visible().length + node.children.length <= ROWS_OPENED;
      if (node !== roots[0] && !(hasRoom && weight(node) >= least)) continue;
      this.opened.add(node);
      if (hasRoom) closed.push(...node.children);
    }
    this.draw();
  }

  order(a, b) {
    const ascending =
      this.sortColumn < 0
        ? a.name.localeCompare(b.name, undefined, { numeric: true })
        : Math.abs(a.values[this.sortColumn]) - Math.abs(b.values[this.sortColumn]);
    return this.descending ? -ascending : ascending;
  }

  visible(nodes = this.roots, depth = 0) {
    const sorted = depth ? [...nodes].sort((a, b) => this.order(a, b)) : nodes;
    const below = (node) => (this.opened.has(node) ? this.visible(node.children, depth + 1) : []);
    return sorted.flatMap((node) => [{ node, depth }, ...below(node)]);
  }

  // Drawing replaces the button, so its successor takes the focus.
  button(attributes, text, act) {
    const onclick = (event) => {
      const place = [...this.table.querySelectorAll("button")].indexOf(event.currentTarget);
      act();
      this.draw();
      this.table.querySelectorAll("button")[place].focus();
    };
    return html("button", { class: "bare", onclick, ...attributes }, text);
  }

  heading(name, column) {
    const isSorted = column === this.sortColumn;
    const sort = () => {
      this.descending = isSorted ? !this.descending : column >= 0;
      this.sortColumn = column;
    };
    const direction = this.descending ? "descending" : "ascending";
    const attributes = { class: column < 0 ? null : "number", "aria-sort": isSorted ? direction : null };
    return html("th", attributes, this.button({}, name, sort));
  }

  row({ node, depth }) {
    const isParent = node.children.length > 0;
    const toggle = () => this.opened.delete(node) || this.opened.add(node);
    const name = isParent ? this.button({ "aria-expanded": this.opened.has(node) }, node.name, toggle) : node.name;
    const indent = { class: "long", style: `padding-left: ${16 * (isParent ? depth : depth + 1)}px` };
    const figure = (value) => html("td", { class: value ? "number" : "number faint" }, formatBytes(value, this.signed));
    const label = html("td", indent, name, " ", html("span", { class: "faint" }, node.note));
    return html("tr", {}, label, node.values.map(figure));
  }

  draw() {
    const headings = ["module", ...this.columns].map((name, index) => this.heading(name, index - 1));
    this.table.replaceChildren(html("tr", {}, headings));
    fill(this.table, {}, this.visible().map((each) => this.row(each)));
  }
}
