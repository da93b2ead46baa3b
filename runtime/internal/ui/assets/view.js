
// What the reader has chosen. The filter, the state and the charts' connector are kept in the address,
// so that a link has them too. The open rows are kept in the tab's history.

const view = {filter: '', state: '', scope: '', open: new Map(), shown: new Map()};
const inAddress = ['filter', 'state', 'scope'];

function loadView() {
  const address = new URLSearchParams(location.hash.slice(1));
  for (const name of inAddress) view[name] = address.get(name) ?? '';
  view.open = history.state?.open ?? new Map();
  view.shown = history.state?.shown ?? new Map();
  byID('filter').value = view.filter;
}

function saveView() {
  const address = new URLSearchParams(inAddress.filter(name => view[name]).map(name => [name, view[name]]));
  try {
    history.replaceState({open: view.open, shown: view.shown}, '', `#${address}`);
  } catch {
    // Some browsers limit how often the address may change. The next change saves this one too.
  }
}

// change returns a handler that changes the view.
const change = action => event => {
  action(event);
  saveView();
  draw();
};

// matcher returns the filter as a test. A worker is matched only on request, since its address is the
// same for many tables, and has digits that their names have too.
function matcher() {
  const prefix = 'worker:';
  const words = view.filter.toLowerCase().split(/\s+/).filter(Boolean);
  return (finding, names, worker = '') => {
    const text = [...names, finding.verdict, finding.why].join('\n').toLowerCase();
    const isFound = word => (word.startsWith(prefix) ? worker.toLowerCase().includes(word.slice(prefix.length)) : text.includes(word));
    return (!view.state || finding.verdict === view.state) && words.every(isFound);
  };
}
