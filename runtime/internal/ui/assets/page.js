
const refreshMillis = 5000;
// Rows are drawn a page at a time, so that a refresh costs the same however many tables there are.
const page = {connectors: 25, tables: 10, more: 100};
// The worker's verdicts, from the worst.
const tones = {
  failed: 'bad', unassigned: 'bad', missing: 'bad', retrying: 'bad', 'deletes held': 'bad',
  waiting: 'warn', lagging: 'warn', 'rows left out': 'warn', paused: 'warn',
  loading: 'note', starting: 'note', repairing: 'note', unguarded: 'warn', 'held open': 'note', complete: 'good',
};

let overview;
// What the reader has chosen outlives a refresh.
const view = {verdict: '', scope: '', open: new Map(), shown: new Map()};

const change = action => () => { action(); draw(); };
const badge = verdict => html('span', {class: `badge ${tones[verdict]}`}, verdict);
const wide = (kind, ...children) => html('tr', {class: kind}, html('td', {colspan: 7}, ...children));

function drawAnswer() {
  const tables = overview.connectors.flatMap(c => c.tables);
  const entire = overview.connectors.filter(c => c.finding);
  const verdicts = [...tables, ...entire].map(item => item.finding.verdict);
  const present = Object.keys(tones).filter(v => verdicts.includes(v));
  const lacking = tables.filter(t => !['complete', 'held open', 'unguarded'].includes(t.finding.verdict)).length;
  const all = tables.length === 1 ? 'The table is' : `All ${plural(tables.length, 'table')} are`;
  const oldest = greatest(tables, t => t.tidemark_age_ms);
  let tone = ['bad', 'warn', 'note', 'good'].find(t => present.some(v => tones[v] === t));
  let headline = `${all} complete`;
  let subline = oldest === undefined ? '' : `Polling has caught up, and no more rows are expected from earlier than ${ago(oldest)}.`;
  if (overview.errors.length) {
    [tone, headline, subline] = ['bad', 'Cannot tell whether your data is complete', overview.errors.join('\n')];
  } else if (verdicts.length === 0) {
    [headline, subline] = ['No connectors', 'Name a connector file when starting the worker, or POST one to /connectors.'];
  } else if (lacking || entire.length) {
    const parts = [lacking && `${whole(lacking)} of ${plural(tables.length, 'table')}`, entire.length && plural(entire.length, 'connector')];
    headline = `${parts.filter(Boolean).join(' and ')} ${lacking + entire.length === 1 ? 'is' : 'are'} not complete`;
    subline = worstReason(overview.connectors[0]);
  } else if (present.includes('unguarded')) {
    [headline, subline] = [`${all} up to date, but late rows may be lost`, ''];
  }
  answer(tone ?? '', headline, subline);
  if (!present.includes(view.verdict)) view.verdict = '';
  byID('counts').replaceChildren(...present.map(v => html('button', {
    class: `badge ${tones[v]}`, 'data-key': `verdict ${v}`, 'aria-pressed': v === view.verdict, title: 'Show only these',
    click: change(() => { view.verdict = v === view.verdict ? '' : v; }),
  }, `${whole(verdicts.filter(other => other === v).length)} ${v}`)));
}

// worstReason is the first line of what the list begins with.
function worstReason(c) {
  const [name, {verdict, why}] = c.finding?.verdict === c.worst ? [c.name, c.finding] : [`${c.name}, ${c.tables[0].table}`, c.tables[0].finding];
  return `${name}: ${why?.split('\n')[0].slice(0, 300) ?? verdict}`;
}

function answer(tone, headline, subline) {
  byID('answer').className = tone;
  // A screen reader announces each change of the headline.
  if (byID('headline').textContent !== headline) byID('headline').textContent = headline;
  byID('subline').textContent = subline;
  document.title = `${headline} · Tidemark`;
}

function drawWorkers() {
  byID('version').textContent = overview.version;
  byID('workers').replaceChildren(...overview.workers.map(w => html('li', {class: w.silent ? 'bad' : 'good'}, w.id, ' ',
    html('span', {class: 'dim'}, w.silent ? 'does not answer' : plural(w.tables, 'table'), w.leader && overview.workers.length > 1 && ', leader'))));
}

function drawCharts() {
  const names = ['', ...overview.connectors.map(c => c.name).sort()];
  const select = byID('scope');
  if (names.length !== select.length || names.some((name, i) => select[i].value !== name)) {
    select.replaceChildren(...names.map(value => html('option', {value}, value || 'all connectors')));
    select.value = view.scope = names.includes(view.scope) ? view.scope : '';
  }
  const connectors = overview.connectors.filter(c => !view.scope || c.name === view.scope);
  const latest = overview.history.at(-1);
  byID('rate').replaceChildren(timeChart(overview.history, s => s.per_second, brief));
  byID('lag').replaceChildren(timeChart(overview.history, s => s.lag_seconds, seconds => duration(seconds * 1000)));
  byID('late').replaceChildren(latenessChart(connectors));
  byID('rate-now').textContent = latest ? brief(latest.per_second) : '';
  byID('lag-now').textContent = latest ? duration(latest.lag_seconds * 1000) : '';
  byID('late-now').textContent = whole(sum(connectors.flatMap(c => c.tables), t => t.late.rows));
}

function toggle(key, open, text) {
  return html('button', {'data-key': key, 'aria-expanded': open, click: change(() => view.open.set(key, !open))}, text);
}

// paged returns the rows of the first items, and a button for more.
function paged(key, items, first, noun, rowsOf) {
  const shown = view.shown.get(key) ?? first;
  const rest = items.length - shown;
  return [...items.slice(0, shown).flatMap(rowsOf), rest > 0 && wide('more',
    html('button', {'data-key': `more ${key}`, click: change(() => view.shown.set(key, shown + page.more))}, `Show more: ${plural(rest, noun)} left`))];
}

// figures sums up some tables. Their ages say nothing of the whole if a table is missing or has none.
function figures(tables, someMissing) {
  const age = of => (someMissing || tables.some(t => of(t) === undefined) ? undefined : greatest(tables, of));
  const number = text => html('td', {class: 'number'}, tables.length && text);
  return [
    html('td', {}, ago(age(t => t.tidemark_age_ms))), number(duration(age(t => t.lag_ms))),
    number(whole(sum(tables, t => t.records))), number(whole(sum(tables, t => t.late.rows))),
  ];
}

// bar shows a fraction, unless that is not known.
const bar = (fraction, text) => html('div', {}, html('progress', fraction ? {value: fraction} : {}), text, fraction && ` ${Math.floor(100 * fraction)}%`);

function work({finding, first_load: load, sweep, resyncs = []}) {
  // A moving bar would promise progress.
  if (['failed', 'paused'].includes(finding.verdict)) return load && html('div', {class: 'dim'}, 'first load unfinished');
  return [
    load && bar(load.fraction, 'first load'),
    sweep?.state === 'SEEDING' && bar(0, 'reading the ledger'),
    sweep?.state === 'SWEEPING' && bar(sweep.fraction, 'sweep'),
    sweep?.state === 'HELD' && html('div', {class: 'dim'}, `${plural(sweep.held ?? 0, 'deletion')} held`),
    sweep?.state === 'WAITING' && html('div', {class: 'dim'}, sweep.completed ? `last sweep: ${whole(sweep.last.sent + sweep.last.deleted)} repaired` : 'not swept yet'),
    ...resyncs.filter(r => r.state !== 'DONE').map(r => bar(0, `resync, ${plural(r.rows, 'row')}`)),
  ];
}

const findingRow = f => f?.why && wide(`finding ${tones[f.verdict]}`, html('div', {}, html('p', {}, f.why), f.remedy && html('p', {class: 'dim'}, f.remedy)));

const logFacts = log => [
  ['Log', [log.state.toLowerCase(), log.reason ?? log.error].filter(Boolean).join(': ')],
  ['Behind the log', log.lag_ms !== undefined && `${duration(log.lag_ms)}, with ${plural(log.pending, 'key')} to fetch`],
  ['Owes a sweep', log.debts?.join('; ')],
  ['Slot keeps', log.retained_bytes && `${whole(log.retained_bytes / 2 ** 20)} MiB`],
];

function detailRow(t) {
  const last = t.sweep?.completed && t.sweep.last;
  const facts = [
    ['Method', t.method], ['Guarantee', t.guarantee], ['Cursor', t.cursor], ['Tidemark', t.tidemark], ['Held by', t.held_by],
    ['Waiting for', t.waiting], ...(t.left_out ?? []).map(rows => ['Left out', rows]),
    ['Mass deletions', t.sweep?.mass_deletions && `${plural(t.sweep.mass_deletions, 'sweep')} found most of the table gone`],
    ...(t.log ? logFacts(t.log) : []),
    ['Read by', `task ${t.task} on ${t.worker_id}`],
    ['Late rows', t.late.rows && `found after ${duration(t.late.mean_ms)} on average, and ${duration(t.late.max_ms)} at most`],
    ['Last sweep', last && `ended ${new Date(t.sweep.ended).toLocaleString()} after ${duration(last.ms)}: ` +
      `${plural(last.checked, 'row')} checked, ${whole(last.sent)} sent, ${whole(last.deleted)} deleted`],
    ...(t.resyncs ?? []).map(r => [`Resync ${r.id}`, `${r.range}: ${r.state.toLowerCase()}, ${plural(r.rows, 'row')} sent`]),
    ...t.warnings.map(w => ['Warning', w]),
  ];
  return wide('detail', html('dl', {}, facts.flatMap(([name, text]) => (text ? [html('dt', {}, name), html('dd', {}, text)] : []))));
}

function tableRows(c, t) {
  const key = JSON.stringify([c.name, t.table]);
  const open = view.open.get(key) ?? false;
  return [
    html('tr', {class: 'table'},
      html('td', {}, toggle(key, open, t.table), t.warnings.length && html('span', {class: 'warnings'}, plural(t.warnings.length, 'warning'))),
      html('td', {}, badge(t.finding.verdict)), figures([t]), html('td', {}, work(t))),
    findingRow(t.finding), open && detailRow(t),
  ];
}

function connectorRows({c, tables}, openByDefault) {
  const key = JSON.stringify([c.name]);
  const open = view.open.get(key) ?? (openByDefault || c.worst !== 'complete');
  return [
    html('tr', {class: 'connector'},
      html('td', {}, toggle(key, open, c.name), ' ', html('span', {class: 'dim'}, plural(c.tables.length, 'table'))),
      html('td', {}, badge(c.worst)), figures(c.tables, c.finding), html('td', {})),
    ...(open ? [findingRow(c.finding), ...paged(key, tables, page.tables, 'table', t => tableRows(c, t))] : []),
  ];
}

function drawList() {
  const words = byID('filter').value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (finding, ...names) => {
    const text = [...names, finding.verdict, finding.why].join('\n').toLowerCase();
    return (!view.verdict || finding.verdict === view.verdict) && words.every(word => text.includes(word));
  };
  const found = overview.connectors
    .map(c => ({c, tables: c.tables.filter(t => matches(t.finding, c.name, t.table, t.worker_id))}))
    .filter(({c, tables}) => tables.length || c.finding && matches(c.finding, c.name));
  const open = words.length > 0 || sum(found, f => f.tables.length) <= 2 * page.tables;
  const rows = paged('', found, page.connectors, 'connector', f => connectorRows(f, open)).filter(Boolean);
  byID('rows').replaceChildren(...(rows.length ? rows : [wide('more dim', overview.connectors.length ? 'Nothing matches.' : 'Nothing to list.')]));
}

// draw keeps the keyboard's focus. With keepSelection, it leaves the list to someone who is copying from it.
function draw(keepSelection = false) {
  if (!overview) return;
  const focused = document.activeElement?.dataset.key;
  const selection = getSelection();
  if (!document.body.classList.contains('stale')) drawAnswer();
  drawWorkers();
  drawCharts();
  if (!keepSelection || selection.isCollapsed || !byID('rows').contains(selection.anchorNode)) drawList();
  [...document.querySelectorAll('[data-key]')].find(button => button.dataset.key === focused)?.focus({preventScroll: true});
}

let timer, asking;

// refresh makes the page's one request. A hidden tab makes none.
async function refresh() {
  clearTimeout(timer);
  asking?.abort();
  if (document.hidden && overview) return;
  const {signal} = asking = new AbortController();
  try {
    // The origin leaves out credentials in the address bar, which fetch would refuse.
    const url = `${location.origin}${location.pathname.replace(/\/$/, '')}/overview?${new URLSearchParams({connector: view.scope})}`;
    const response = await fetch(url, {signal: AbortSignal.any([signal, AbortSignal.timeout(30000)])});
    if (!response.ok) throw new Error((await response.json().catch(() => ({}))).message ?? `status ${response.status}`);
    overview = await response.json();
    document.body.classList.remove('stale');
    byID('updated').textContent = `updated ${new Date().toLocaleTimeString()}`;
  } catch (error) {
    if (signal.aborted) return;
    document.body.classList.add('stale');
    answer('bad', 'Cannot tell: no answer from the worker', `${error.message}. Trying again${overview ? '; what follows is its last answer' : ''}.`);
  }
  timer = setTimeout(refresh, refreshMillis);
  draw(true);
}

byID('filter').addEventListener('input', change(() => view.open.clear()));
byID('scope').addEventListener('change', event => { view.scope = event.target.value; refresh(); });
document.addEventListener('visibilitychange', refresh);
refresh();
