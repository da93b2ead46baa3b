// Elements and figures. Text enters the page only as text nodes and attribute values.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
const byID = id => document.getElementById(id);

const whole = new Intl.NumberFormat('en', {maximumFractionDigits: 0}).format;
const brief = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3}).format;
const plural = (n, noun) => `${whole(n)} ${noun}${n === 1 ? '' : 's'}`;
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

// greatest ignores what is not known, and is undefined if nothing is.
const greatest = (items, of) => items.map(of).reduce((most, n) => (n === undefined || n < most ? most : n), undefined);

function duration(ms) {
  if (ms === undefined) return '';
  for (const [unit, size] of [['d', 864e5], ['h', 36e5], ['min', 6e4], ['s', 1e3]]) {
    if (ms >= size) return `${+(ms / size).toFixed(ms < 10 * size ? 1 : 0)} ${unit}`;
  }
  return `${Math.round(ms)} ms`;
}

const ago = ms => (ms === undefined ? '' : `${duration(ms)} ago`);
