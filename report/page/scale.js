// The chart's axis of bytes. All below `floor` is squeezed into a stub, so that what varies gets the height.
const STUB_HEIGHT = 30;

class Scale {
  constructor({ top, height, floor, highest, capacity }) {
    this.top = top;
    this.height = height;
    this.floor = highest > floor ? floor : 0;
    this.stub = this.floor ? STUB_HEIGHT : 0;
    // A capacity far above the curve would flatten it, and is left to the legend.
    this.showsCapacity = capacity !== null && capacity - this.floor <= 2 * (highest - this.floor);
    this.span = 1.04 * (Math.max(highest, this.showsCapacity ? capacity : 0) - this.floor);
    this.spacing = 2 ** Math.max(Math.ceil(Math.log2(this.span / 6)), 0);
  }

  y(bytes) {
    if (bytes < this.floor) return this.top + this.height - (this.stub * bytes) / this.floor;
    return this.top + (this.height - this.stub) * (1 - (bytes - this.floor) / this.span);
  }

  ticks() {
    const first = Math.ceil(this.floor / this.spacing) * this.spacing;
    const length = Math.floor((this.floor + this.span - first) / this.spacing) + 1;
    return [...(this.floor ? [0] : []), ...Array.from({ length }, (_, index) => first + index * this.spacing)];
  }
}
