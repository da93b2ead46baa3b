// Making and updating elements. Text enters the page only as text nodes and attribute values.

function fill(node, {click, ...attributes}, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.onclick = click ?? null;
  node.append(...children.flat().filter(Boolean));
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
const byID = id => document.getElementById(id);

// update gives an element new content. It changes only what differs, so that the keyboard's focus,
// a selection and a scroll position all outlive a refresh.
function update(id, ...children) {
  patchChildren(byID(id), html('div', {}, ...children));
}

// keyed tells a node's children apart by their data-key, and otherwise by their order.
function keyed(parent) {
  const seen = new Map();
  return new Map([...parent.childNodes].map(node => {
    const kind = `${node.nodeName} ${node.dataset?.key}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    return [`${kind} ${seen.get(kind)}`, node];
  }));
}

function patchChildren(parent, model) {
  const present = keyed(parent);
  const wanted = keyed(model);
  for (const [key, node] of present) {
    if (!wanted.has(key)) node.remove();
  }
  arrange(parent, [...wanted].map(([key, node]) => (present.has(key) ? patch(present.get(key), node) : node)));
}

function patch(node, model) {
  if (node.nodeType === Node.TEXT_NODE) {
    patchText(node, model.data);
    return node;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const {name, value} of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  node.onclick = model.onclick;
  patchChildren(node, model);
  return node;
}

// patchText keeps the start and the end that two texts share, and so any selection in those.
function patchText(node, text) {
  const old = node.data;
  if (old === text) return;
  const shorter = Math.min(old.length, text.length);
  let start = 0;
  while (start < shorter && old[start] === text[start]) start++;
  let end = 0;
  while (start + end < shorter && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

// A node that is moved loses its focus and selection.
const isInUse = node => node.contains(document.activeElement) || getSelection().containsNode(node, true);

// arrange puts nodes in order. It moves the others round those that are in use.
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    const isAhead = next && node.parentNode === parent && next.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
    if (node === next || isAhead && isInUse(node)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
