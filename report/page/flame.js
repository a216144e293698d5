// Draws the trees of flame.h from the top down. Each box is as wide as its bytes.
const BOX_HEIGHT = 26;
const THINNEST_BOX = 0.002; // Of the width.
const MOST_THIN_BOXES = 400; // Right below the zoomed box they are drawn all the same, for the keyboard to reach.

class FlameGraph {
  constructor(graphs, categories) {
    this.categories = categories;
    this.leftOut = new Set();
    const roots = graphs.map(({ children }) => FlameGraph.link({ note: "", kind: "", children }, null));
    this.tabs = graphs.map(({ title }, index) =>
      html("button", { class: "framed", onclick: () => this.choose(roots, index) }, title),
    );
    this.boxes = html("div", {
      class: "flame",
      role: "group",
      "aria-label": "Flame graph of the peak. Arrow keys move, Enter zooms in, and Escape zooms out.",
      onkeydown: (event) => this.press(event),
      onpointerleave: () => this.tell(this.current),
    });
    this.details = html("p", { class: "flame-details" });
    const hint = html("span", { class: "faint" }, "Click to zoom. Or use the arrow keys, Enter and Escape.");
    const filter = (category) => checkbox(legendKey(category), true, (isOn) => this.include(category.label, isOn));
    this.element = html(
      "section",
      {},
      html("h2", {}, "Alive at the peak"),
      html("div", { class: "controls" }, html("span", { class: "tabs" }, this.tabs), hint),
      html("div", { class: "keys" }, categories.map(filter)),
      this.boxes,
      this.details,
    );
    this.choose(roots, 0);
  }

  // Gives each node its parent, and its bytes by category.
  static link({ children = [], bytes = {}, ...words }, parent) {
    const node = { ...words, parent, bytes: { ...bytes } };
    node.children = children.map((child) => FlameGraph.link(child, node));
    for (const child of node.children) {
      for (const [label, size] of Object.entries(child.bytes)) node.bytes[label] = (node.bytes[label] ?? 0) + size;
    }
    return node;
  }

  parts(node) {
    const shown = this.categories.filter(({ label }) => node.bytes[label] && !this.leftOut.has(label));
    return shown.map((category) => ({ ...category, size: node.bytes[category.label] })).sort((a, b) => b.size - a.size);
  }

  size(node) {
    return this.parts(node).reduce((sum, part) => sum + part.size, 0);
  }

  choose(roots, index) {
    this.tabs.forEach((tab, place) => tab.setAttribute("aria-pressed", place === index));
    this.root = roots[index];
    this.zoom(this.root);
  }

  include(label, isOn) {
    if (isOn) this.leftOut.delete(label);
    else this.leftOut.add(label);
    this.zoom(this.size(this.zoomed) ? this.zoomed : this.root);
  }

  zoom(node) {
    this.zoomed = node;
    this.root.name = this.leftOut.size ? `the peak, without ${[...this.leftOut].join(", ")}` : "the peak";
    this.placed = new Map(); // From the top down, and from left to right within a row.
    const above = [];
    for (let each = node.parent; each; each = each.parent) above.unshift(each);
    above.forEach((each, depth) => this.placed.set(each, this.box(each, depth, 0, 1)));
    this.place(node, above.length, 0, 1);
    const depths = [...this.placed.values()].map(({ depth }) => depth);
    this.boxes.style.height = `${BOX_HEIGHT * (Math.max(...depths) + 1)}px`;
    this.boxes.replaceChildren(...[...this.placed.values()].map(({ button }) => button));
    this.select(node);
  }

  place(node, depth, left, width) {
    this.placed.set(node, this.box(node, depth, left, width));
    const whole = this.size(node);
    const sized = node.children.map((child) => [child, (width * this.size(child)) / (whole || 1)]);
    sized.sort((a, b) => b[1] - a[1]).forEach(([child, share], index) => {
      const isKept = node === this.zoomed && index < MOST_THIN_BOXES && share > 0;
      if (share >= THINNEST_BOX || isKept) this.place(child, depth + 1, left, share);
      left += share;
    });
  }

  // The largest category tints the box, and a stripe shows them all.
  box(node, depth, left, width) {
    const parts = this.parts(node);
    const whole = this.size(node);
    let end = 0;
    const stops = parts.map(({ colour, size }) => `${colour} 0 ${(end += (100 * size) / whole)}%`);
    const colours = parts.length ? `--tint: ${parts[0].colour}; --stripe: linear-gradient(90deg, ${stops})` : "";
    const button = html(
      "button",
      {
        class: node.kind,
        tabindex: -1,
        "aria-current": node === this.zoomed ? "true" : null,
        style: `top: ${BOX_HEIGHT * depth}px; left: ${100 * left}%; width: ${100 * width}%; ${colours}`,
        onclick: () => this.enter(node),
        onfocus: () => this.select(node),
        onpointerenter: () => this.tell(node),
      },
      html("span", { class: "name" }, html("bdi", {}, node.name)),
      " ",
      html("span", { class: "size" }, formatBytes(whole)),
      " ",
      html("span", { class: "note" }, node.note),
    );
    return { button, depth };
  }

  enter(node) {
    this.zoom(node);
    this.placed.get(node).button.focus();
  }

  // One box is in the tab order, so that Tab leaves the graph.
  select(node) {
    this.placed.get(this.current)?.button.setAttribute("tabindex", -1);
    this.current = node;
    this.placed.get(node).button.setAttribute("tabindex", 0);
    this.tell(node);
  }

  press(event) {
    const { current, placed } = this;
    const row = [...placed.keys()].filter((node) => placed.get(node).depth === placed.get(current).depth);
    const moves = {
      ArrowLeft: row[row.indexOf(current) - 1],
      ArrowRight: row[row.indexOf(current) + 1],
      ArrowUp: current.parent,
      ArrowDown: [...placed.keys()].find((node) => node.parent === current),
    };
    if (event.key === "Escape") this.enter(this.zoomed.parent ?? this.root);
    else if (event.key in moves) placed.get(moves[event.key])?.button.focus();
    else return;
    event.preventDefault();
  }

  tell(node) {
    const peak = Object.values(this.root.bytes).reduce((sum, size) => sum + size, 0);
    const percent = (100 * this.size(node)) / (peak || 1);
    const share = percent > 0 && percent < 1 ? "<1" : Math.round(percent);
    const part = ({ label, colour, size }) => legendKey({ label: `${label} ${formatBytes(size)}`, colour });
    const total = `${formatBytes(this.size(node))}, ${share}% of the peak`;
    this.details.replaceChildren(
      html("strong", {}, node.name),
      html("span", { class: "faint" }, node.note && ` ${node.note}`),
      html("span", { class: "keys" }, total, this.parts(node).map(part)),
    );
  }
}
