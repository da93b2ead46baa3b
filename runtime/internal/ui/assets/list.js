
// The list of connectors and their tables.

// Rows are drawn a page at a time, so that a refresh costs the same however many tables there are.
const page = {connectors: 25, tables: 10, more: 100};

const connectorKey = c => JSON.stringify([c.name]);
const tableKey = (c, t) => JSON.stringify([c.name, t.table]);
const row = (kind, key, ...cells) => html('tr', {class: kind, 'data-key': `${kind.split(' ')[0]} ${key}`}, ...cells);
const wide = (kind, key, ...children) => row(kind, key, html('td', {colspan: 7}, ...children));
const stateCell = verdict => html('td', {class: 'state'}, html('span', {class: `badge ${tones[verdict]}`}, verdict));
const toggle = (key, open, text, action) => html('button', {'data-key': key, 'aria-expanded': open, click: change(action)}, text);
const findingRow = (key, f) => f?.why && wide(`finding ${tones[f.verdict]}`, key, html('div', {}, html('p', {}, f.why), f.remedy && html('p', {class: 'dim'}, f.remedy)));

// paged returns the rows of the first items, and a button for more. That hands the focus to the first new row.
function paged(key, items, {first, noun, keyOf, rowsOf}) {
  const shown = view.shown.get(key) ?? first;
  const rest = items.length - shown;
  const click = () => {
    change(() => view.shown.set(key, shown + page.more))();
    [...byID('rows').querySelectorAll('button')].find(button => button.dataset.key === keyOf(items[shown])).focus();
  };
  return [...items.slice(0, shown).flatMap(rowsOf), rest > 0 && wide('more', key, html('button', {click}, `Show more: ${plural(rest, noun)} left`))];
}

// lagOf gives the greatest lag. That of a table which has never caught up is known only from below.
function lagOf(tables) {
  const lag = greatest(tables, t => t.figures.lag_ms);
  const isLowerBound = tables.some(t => t.figures.lag_ms !== undefined && !t.figures.caught_up);
  return lag !== undefined && `${isLowerBound ? '≥ ' : ''}${duration(lag)}`;
}

function completeThrough(tables, now) {
  const complete = earliest(tables, completeMoment);
  if (complete) return [html('time', {datetime: new Date(complete).toISOString()}, dateAndClock(complete)), ' ', html('small', {}, ago(complete, now))];
  const caughtUp = earliest(tables, t => t.figures.caught_up);
  const willBeKnown = tables.every(t => t.complete_through || t.unconfirmed);
  return [willBeKnown ? 'not yet confirmed' : 'not known', ' ', caughtUp && html('small', {}, `caught up ${ago(caughtUp, now)}`)];
}

// figures sums up some tables. Their moments say nothing of the whole if others are not listed.
function figures(tables, now, someUnlisted) {
  const cell = (kind, name, content) => html('td', {class: kind, 'data-label': name}, tables.length && content);
  return [
    cell('through', 'Complete through', !someUnlisted && completeThrough(tables, now)),
    cell('lag number', 'Lag', !someUnlisted && lagOf(tables)),
    cell('records number', 'Records', whole(sum(tables, t => t.figures.records))),
    cell('late number', 'Late', whole(sum(tables, t => t.figures.late.rows))),
  ];
}

function tableRows(c, t, now) {
  const key = tableKey(c, t);
  const open = view.open.get(key) ?? false;
  // Its connector must not fold up over it, as it would on healing or when the filter is cleared.
  const flip = () => view.open.set(key, !open).set(connectorKey(c), true);
  const warnings = t.warnings.length && html('span', {class: 'warnings'}, plural(t.warnings.length, 'warning'));
  return [
    row('table', key, html('td', {class: 'name'}, toggle(key, open, t.table, flip), ' ', warnings),
      stateCell(t.finding.verdict), figures([t], now), html('td', {class: 'work'}, work(t))),
    !isPaused(t) && findingRow(key, t.finding),
    open && wide('detail', key, details(t)),
  ];
}

function connectorRows({c, tables}, now, openByDefault) {
  const key = connectorKey(c);
  const open = view.open.get(key) ?? (openByDefault || !['complete', 'caught up'].includes(c.worst));
  const count = c.tables.length && html('span', {class: 'dim'}, plural(c.tables.length, 'table'));
  const head = row('connector', key, html('td', {class: 'name'}, toggle(key, open, c.name, () => view.open.set(key, !open)), ' ', count),
    stateCell(c.worst), figures(c.tables, now, c.finding));
  if (!open) return [head];
  // A pause is the same for all of its tables, and so is explained once.
  const finding = c.finding ?? c.tables.find(isPaused)?.finding;
  return [head, findingRow(key, finding), ...paged(key, tables, {first: page.tables, noun: 'table', keyOf: t => tableKey(c, t), rowsOf: t => tableRows(c, t, now)})];
}

function drawList({connectors, now}) {
  const matches = matcher();
  const found = connectors
    .map(c => ({c, tables: c.tables.filter(t => matches(t.finding, [c.name, t.table], t.worker_id))}))
    .filter(({c, tables}) => tables.length || c.finding && matches(c.finding, [c.name]));
  const open = view.filter.trim() !== '' || sum(found, f => f.tables.length) <= 2 * page.tables;
  const rows = paged('', found, {first: page.connectors, noun: 'connector', keyOf: f => connectorKey(f.c), rowsOf: f => connectorRows(f, now, open)});
  byID('controls').hidden = byID('list').hidden = connectors.length === 0;
  update('rows', found.length ? rows : wide('more dim', 'none', 'Nothing matches.'));
}
