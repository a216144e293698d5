// Children that are strings become text nodes, so nothing from a model is ever parsed as HTML.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null) node.setAttribute(name, value);
  }
  for (const child of children.flat()) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function checkbox(label, isOn, change) {
  const input = html("input", { type: "checkbox", checked: isOn ? "" : null, onchange: () => change(input.checked) });
  return html("label", {}, input, " ", label);
}

const legendKey = ({ label, colour }, kind = "") =>
  html("span", {}, html("span", { class: `swatch ${kind}`, style: `background: ${colour}` }), label);

// A long path may wrap after its dots and slashes, before it has to within a word.
const breakable = (text) =>
  text.split(/(?<=[./])(?!\d|py\b)/).flatMap((part, index) => (index ? [html("wbr"), part] : [part]));

// A tie goes to the even digit, as in the figures that memcast has written.
function fixed(value, decimals) {
  const scaled = value * 10 ** decimals;
  return (Math.abs(scaled % 1) === 0.5 ? (2 * Math.round(scaled / 2)) / 10 ** decimals : value).toFixed(decimals);
}

// It has the decimals that tell it from a figure `spacing` away.
function formatBytes(bytes, signed = false, spacing = Infinity) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let value = bytes;
  let unit = 0;
  for (; Math.abs(value) >= 1023.95 && unit < units.length - 1; unit++) value /= 1024;
  const step = spacing / 1024 ** unit;
  const decimals = step < 0.5 ? clamp(Math.ceil(-Math.log10(step / 2)), 2, 4) : 1;
  return `${signed && bytes > 0 ? "+" : ""}${unit ? fixed(value, decimals) : value} ${units[unit]}`;
}

const clamp = (value, lowest, highest) => Math.min(Math.max(value, lowest), highest);
