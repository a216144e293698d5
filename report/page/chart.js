// Draws the Chart of chart.h, with hover details and zoom.
const LEFT = 76;
const TOP = 46; // The phases are named above it, and then the peak, where no line can cross its label.
const HEIGHT = 340;
const DIFFERENCE_TOP = TOP + HEIGHT + 32;
const DIFFERENCE_HEIGHT = 90;

class ChartView {
  constructor(chart) {
    this.chart = chart;
    this.count = chart.points.length;
    this.totals = chart.points.map((_, point) => chart.layers.reduce((sum, layer) => sum + layer.values[point], 0));
    this.first = 0; // The points in view.
    this.end = this.count;
    this.byTime = false;
    this.toScale = false;
    this.hovered = null;
    this.dragStart = null;

    this.picture = svg("svg", {
      role: "img",
      "aria-label": "Memory over the run. Arrow keys move between points.",
      tabindex: 0,
      onpointerdown: (event) => this.startDrag(event),
      onpointermove: (event) => this.move(event),
      onpointerup: (event) => this.endDrag(event),
      onpointerleave: () => this.hover(null),
      ondblclick: () => this.zoom(0, this.count),
      onkeydown: (event) => this.step({ ArrowLeft: -1, ArrowRight: 1 }[event.key]),
    });
    this.tooltip = html("div", { class: "tooltip", hidden: "" });
    this.legend = html("figcaption", { class: "keys" });
    this.reset = html("button", { class: "framed", onclick: () => this.zoom(0, this.count) }, "Reset zoom");
    const controls = html("div", { class: "controls" }, html("span", { class: "faint" }, "Drag to zoom"), this.reset);
    const option = (label, name) =>
      checkbox(label, false, (isOn) => {
        this[name] = isOn;
        this.draw();
      });
    if (chart.floor) controls.append(option("To scale from zero", "toScale"));
    if (chart.seconds.at(-1) > 0) controls.append(option("Against time", "byTime"));
    this.element = html("figure", {}, controls, this.picture, this.legend, this.tooltip);
  }

  // Point `i` lies between edges `i` and `i + 1`.
  position(edge) {
    return this.byTime ? (this.chart.seconds[edge - 1] ?? 0) : edge;
  }

  x(edge) {
    const start = this.position(this.first);
    return LEFT + (this.width * (this.position(edge) - start)) / (this.position(this.end) - start || 1);
  }

  pointAt(event) {
    const x = event.clientX - this.picture.getBoundingClientRect().left;
    let [low, high] = [this.first, this.end - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.x(middle + 1) < x) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  // Of the points that share a pixel or two, the one furthest from zero stands for all.
  thin(values) {
    const columns = [];
    for (let point = this.first; point < this.end; point++) {
      let column = columns.at(-1);
      const right = this.x(point + 1);
      if (!column || right - column.from > 2) {
        if (column) column.to = Math.max(column.to, column.from + 1);
        columns.push((column = { point, from: column?.to ?? LEFT }));
      }
      if (Math.abs(values[point]) > Math.abs(values[column.point])) column.point = point;
      column.to = Math.max(right, column.from);
    }
    return columns;
  }

  highest(values) {
    return values.slice(this.first, this.end).reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  }

  static levels(columns, height) {
    return columns.map(({ point, to }) => `V${height(point).toFixed(1)}H${to.toFixed(1)}`).join("");
  }

  rule(y, attributes) {
    return svg("path", { d: `M${LEFT} ${y}h${this.width}`, stroke: "currentColor", ...attributes });
  }

  static scaleLabel(y, text) {
    return svg("text", { x: LEFT - 8, y: y + 4, "text-anchor": "end" }, text);
  }

  draw() {
    const { lines, capacity, difference } = this.chart;
    this.width = Math.max(this.element.clientWidth - LEFT, 100);
    this.bottom = difference.length ? DIFFERENCE_TOP + DIFFERENCE_HEIGHT : TOP + HEIGHT;
    const highest = Math.max(this.highest(this.totals), ...lines.map((line) => this.highest(line.values)), 1);
    const floor = this.toScale ? 0 : this.chart.floor;
    const scale = new Scale({ top: TOP, height: HEIGHT, floor, highest, capacity });
    const { showsCapacity } = scale;
    const y = (bytes) => scale.y(bytes);

    this.cursor = svg("rect", { y: TOP, height: this.bottom - TOP, width: 0, fill: "currentColor", opacity: 0.25 });
    this.picture.setAttribute("height", this.bottom + 24);
    this.picture.replaceChildren(
      ...this.bands(),
      ...this.grid(scale),
      ...this.layers(y),
      ...this.lines(y),
      ...(showsCapacity ? [this.rule(y(capacity), { stroke: "var(--bad)", "stroke-dasharray": "6 4" })] : []),
      ...(scale.floor ? this.axisBreak(scale) : []),
      ...this.peak(y),
      ...(difference.length ? this.difference() : []),
      ...(this.byTime ? this.times() : []),
      this.cursor,
    );
    this.drawLegend(showsCapacity);
    this.reset.disabled = this.end - this.first === this.count;
  }

  *bands() {
    for (const band of this.chart.bands) {
      const x = this.x(clamp(band.first, this.first, this.end));
      const width = this.x(clamp(band.end, this.first, this.end)) - x;
      const strip = { x, y: 4, width, height: TOP + HEIGHT - 4 };
      if (band.shaded) yield svg("rect", { ...strip, fill: "currentColor", opacity: 0.05 });
      if (width > 7 * band.label.length) {
        yield svg("text", { x: x + width / 2, y: 18, "text-anchor": "middle", opacity: 0.7 }, band.label);
      }
    }
  }

  *grid(scale) {
    for (const bytes of scale.ticks()) {
      yield this.rule(scale.y(bytes), { opacity: 0.15 });
      yield ChartView.scaleLabel(scale.y(bytes), formatBytes(bytes, false, scale.spacing));
    }
  }

  *axisBreak(scale) {
    const teeth = "l6 4l6 -4".repeat(Math.floor(this.width / 12));
    const d = `M${LEFT} ${scale.y(scale.floor) + 3}${teeth}`;
    yield svg("path", { class: "break", d });
    yield svg("path", { d, fill: "none", stroke: "currentColor", opacity: 0.4 });
    const words = `The first ${formatBytes(scale.floor)} are not to scale`;
    const plate = { x: LEFT + 4, y: scale.y(0) - 19, width: 6.6 * words.length, height: 16, rx: 3 };
    yield svg("rect", { ...plate, fill: "var(--paper)" });
    yield svg("text", { x: plate.x + plate.width / 2, y: plate.y + 12, "text-anchor": "middle" }, words);
  }

  // Each layer is drawn down to zero, and covers the one above it.
  *layers(y) {
    const columns = this.thin(this.totals);
    const tops = [...this.totals];
    for (const layer of [...this.chart.layers].reverse()) {
      const levels = ChartView.levels(columns, (point) => y(tops[point]));
      yield svg("path", { class: "layer", d: `M${LEFT} ${y(0)}${levels}V${y(0)}Z`, fill: layer.colour });
      for (const { point } of columns) tops[point] -= layer.values[point];
    }
  }

  *lines(y) {
    for (const { values, colour, dashed } of this.chart.lines) {
      const d = `M${LEFT} ${y(values[this.first])}${ChartView.levels(this.thin(values), (point) => y(values[point]))}`;
      const stroke = { stroke: colour, "stroke-width": 1.5, "stroke-dasharray": dashed ? "5 3" : null };
      yield svg("path", { class: "line", d, fill: "none", ...stroke });
    }
  }

  *peak(y) {
    const { peak, peakPoint } = this.chart;
    if (peakPoint < this.first || peakPoint >= this.end) return;
    const x = (this.x(peakPoint) + this.x(peakPoint + 1)) / 2;
    const label = `peak allocated ${formatBytes(peak)}`;
    const half = 3.6 * label.length;
    const place = { x: clamp(x, half, LEFT + this.width - half), y: TOP - 6, "text-anchor": "middle" };
    yield svg("path", { d: `M${x} ${y(peak)}V${TOP}`, stroke: "currentColor", "stroke-dasharray": "1 3" });
    yield svg("circle", { class: "peak", cx: x, cy: y(peak), r: 4, fill: "currentColor" });
    yield svg("text", { class: "peak-label", ...place }, label);
  }

  *difference() {
    const values = this.chart.difference;
    const reach = this.highest(values);
    const y = (bytes) => DIFFERENCE_TOP + (DIFFERENCE_HEIGHT / 2) * (1 - bytes / (reach || 1));
    const levels = ChartView.levels(this.thin(values), (point) => y(values[point]));
    yield svg("text", { x: LEFT, y: DIFFERENCE_TOP - 8 }, reach ? "B - A" : "B - A: equal at every point");
    yield svg("path", { class: "difference", d: `M${LEFT} ${y(0)}${levels}V${y(0)}Z`, fill: "#dd5566" });
    yield this.rule(y(0), { opacity: 0.4 });
    for (const bytes of reach ? [reach, 0, -reach] : [0]) {
      yield ChartView.scaleLabel(y(bytes), formatBytes(bytes, true));
    }
  }

  *times() {
    const [start, stop] = [this.position(this.first), this.position(this.end)];
    for (const share of [0, 0.25, 0.5, 0.75, 1]) {
      const place = { x: LEFT + share * this.width, y: this.bottom + 16, "text-anchor": share < 1 ? "middle" : "end" };
      yield svg("text", { class: "time", ...place }, `${(start + share * (stop - start)).toPrecision(4)} s`);
    }
  }

  drawLegend(showsCapacity) {
    const { layers, lines, capacity } = this.chart;
    const label = `capacity ${formatBytes(capacity)}${showsCapacity ? "" : ", above the chart"}`;
    this.legend.replaceChildren(
      ...layers.map((layer) => legendKey(layer)),
      ...[...lines, ...(capacity ? [{ label, colour: "var(--bad)" }] : [])].map((line) => legendKey(line, "line")),
    );
  }

  highlight(first, end) {
    this.cursor.setAttribute("x", this.x(first));
    this.cursor.setAttribute("width", end > first ? Math.max(this.x(end) - this.x(first), 1) : 0);
  }

  hover(point) {
    this.hovered = point;
    this.tooltip.hidden = point === null;
    if (point === null) return this.highlight(0, 0);
    const { points, seconds, layers, lines, difference } = this.chart;
    const row = (label, text) => html("tr", {}, html("td", {}, label), html("td", { class: "number" }, text));
    const rowOf = (kind) => (series) => row(legendKey(series, kind), formatBytes(series.values[point]));
    const rows = [
      ...lines.map(rowOf("line")),
      ...(layers.length > 1 ? [row("allocated", formatBytes(this.totals[point]))] : []),
      ...layers.filter((layer) => layer.values[point] > 0).reverse().map(rowOf("")),
      ...(difference.length ? [row("B - A", formatBytes(difference[point], true))] : []),
      ...(seconds.length ? [row("time", `${seconds[point].toFixed(4)} s`)] : []),
    ];
    this.tooltip.replaceChildren(html("strong", {}, points[point]), html("table", {}, rows));
    const x = this.x(point);
    const isOnRight = x > LEFT + this.width / 2;
    this.tooltip.style.left = isOnRight ? "" : `${this.x(point + 1) + 12}px`;
    this.tooltip.style.right = isOnRight ? `${LEFT + this.width - x + 12}px` : "";
    this.highlight(point, point + 1);
  }

  step(direction) {
    if (direction) this.hover(clamp((this.hovered ?? this.chart.peakPoint) + direction, this.first, this.end - 1));
  }

  dragged(event) {
    const point = this.pointAt(event);
    return [Math.min(this.dragStart, point), Math.max(this.dragStart, point) + 1];
  }

  startDrag(event) {
    this.dragStart = this.pointAt(event);
    this.picture.setPointerCapture(event.pointerId);
  }

  move(event) {
    this.hover(this.pointAt(event));
    if (this.dragStart !== null) this.highlight(...this.dragged(event));
  }

  endDrag(event) {
    if (this.dragStart === null) return;
    const [first, end] = this.dragged(event);
    this.dragStart = null;
    if (end - first > 1) this.zoom(first, end);
  }

  zoom(first, end) {
    [this.first, this.end] = [first, end];
    this.draw();
    this.hover(null);
  }
}
