
// Asking the worker, and drawing its answer.

const refreshMillis = 5000;
// An answer is out of date after this long. The next can take five seconds, if it waits for a frozen worker.
const staleMillis = 12000;
const giveUpMillis = 30000;

let overview, nextRefresh, expiry, asking;

function draw() {
  if (!overview) return;
  if (!document.body.classList.contains('stale')) drawAnswer(overview);
  drawCounts(overview);
  drawWorkers(overview);
  drawScopes(overview);
  drawCharts(overview);
  drawList(overview);
}

function showStale(tone, headline, cause) {
  document.body.classList.add('stale');
  answer(tone, headline, `${cause}${overview ? ` What follows is its answer of ${fullTime(overview.now)}.` : ''}`);
}

const showNoAnswer = cause => showStale('bad', 'Cannot tell: no answer from the worker', `${cause}. Trying again.`);

// expire does not wait for a request to fail: a frozen worker accepts the connection, and then says nothing.
function expire() {
  if (document.hidden) showStale('', 'Out of date', 'The worker is not asked while this tab is hidden.');
  else showNoAnswer(`It has not answered for over ${duration(staleMillis)}`);
}

async function ask(signal) {
  // The origin leaves out credentials in the address bar, which fetch would refuse.
  const url = `${location.origin}${location.pathname.replace(/\/$/, '')}/overview?${new URLSearchParams({connector: view.scope})}`;
  const response = await fetch(url, {signal: AbortSignal.any([signal, AbortSignal.timeout(giveUpMillis)])});
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).message ?? `status ${response.status}`);
  return response.json();
}

// refresh makes the page's one request. A hidden tab makes none.
async function refresh() {
  clearTimeout(nextRefresh);
  asking?.abort();
  if (document.hidden && overview) return;
  const {signal} = asking = new AbortController();
  try {
    overview = await ask(signal);
    clearTimeout(expiry);
    expiry = setTimeout(expire, staleMillis);
    document.body.classList.remove('stale');
  } catch (error) {
    if (signal.aborted) return;
    clearTimeout(expiry);
    showNoAnswer(error.message);
  }
  nextRefresh = setTimeout(refresh, refreshMillis);
  const scopeIsGone = view.scope && overview?.connectors.every(c => c.name !== view.scope);
  if (scopeIsGone) await chart('');
  else draw();
}

// chart has the charts show one connector or, given '', all.
function chart(connector) {
  view.scope = connector;
  saveView();
  return refresh();
}

byID('filter').addEventListener('input', change(event => {
  view.filter = event.target.value;
  // A connector that the reader has closed would hide what matches.
  view.open = new Map([...view.open].filter(([, open]) => open));
}));
byID('scope').addEventListener('change', event => chart(event.target.value));
window.addEventListener('hashchange', () => {
  loadView();
  refresh();
});
window.addEventListener('resize', () => overview && drawCharts(overview));
document.addEventListener('visibilitychange', refresh);
loadView();
refresh();
