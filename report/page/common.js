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

function formatBytes(bytes, signed = false) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let value = bytes;
  let unit = 0;
  for (; Math.abs(value) >= 1023.95 && unit < units.length - 1; unit++) value /= 1024;
  return `${signed && bytes > 0 ? "+" : ""}${unit ? value.toFixed(1) : value} ${units[unit]}`;
}

const clamp = (value, lowest, highest) => Math.min(Math.max(value, lowest), highest);
