
// The top of the page: the workers, and the answer to "is my data complete?".

// The worker's verdicts, from the worst.
const tones = {
  failed: 'bad', unassigned: 'bad', missing: 'bad', retrying: 'bad', 'deletes held': 'bad',
  waiting: 'warn', lagging: 'warn', 'rows left out': 'warn', stopped: 'warn', paused: 'warn',
  loading: 'note', starting: 'note', repairing: 'note', unguarded: 'warn', 'held open': 'note', 'caught up': 'note', complete: 'good',
};

const tablesOf = connectors => connectors.flatMap(c => c.tables);
const isPaused = t => ['paused', 'stopped'].includes(t.finding.verdict);
const completeMoment = t => t.complete_through && Date.parse(t.complete_through);
const verdictsOf = connectors => [...tablesOf(connectors), ...connectors.filter(c => c.finding)].map(item => item.finding.verdict);

function drawAnswer({connectors, errors}) {
  const verdicts = verdictsOf(connectors);
  const tone = ['bad', 'warn', 'note', 'good'].find(t => verdicts.some(v => tones[v] === t));
  if (errors.length) answer('bad', 'Cannot tell whether your data is complete', errors.join('\n'));
  else if (connectors.length === 0) answer('', 'No connectors', '');
  else answer(tone, ...summary(connectors));
  byID('start').hidden = connectors.length > 0 || errors.length > 0;
}

// summary returns a headline, and the line below it.
function summary(connectors) {
  const tables = tablesOf(connectors);
  const count = verdict => tables.filter(t => t.finding.verdict === verdict).length;
  const lacking = tables.length - count('complete') - count('caught up') - count('held open') - count('unguarded');
  const entire = connectors.filter(c => c.finding).length;
  const all = (one, many) => (tables.length === 1 ? `The table ${one}` : `All ${plural(tables.length, 'table')} ${many}`);
  if (lacking && tables.length === 1 && !entire) return ['The table is not complete', worstReason(connectors[0])];
  if (lacking || entire) {
    const parts = [lacking && `${whole(lacking)} of ${plural(tables.length, 'table')}`, entire && plural(entire, 'connector')];
    return [`${parts.filter(Boolean).join(' and ')} ${lacking + entire === 1 ? 'is' : 'are'} not complete`, worstReason(connectors[0])];
  }
  if (count('unguarded')) return [`${all('is', 'are')} up to date, but late rows may be lost`, worstReason(connectors[0])];
  if (count('held open')) return [`${all('has', 'have')} caught up, but older rows may still appear`, worstReason(connectors[0])];
  if (count('caught up')) return [`${all('has', 'have')} caught up`, howFar(tables)];
  return [`${all('is', 'are')} complete`, howFar(tables)];
}

// howFar says through when tables are complete or, failing that, when they were last read to their end.
function howFar(tables) {
  const complete = earliest(tables, completeMoment);
  if (complete) return `Complete through ${fullTime(complete)}: no row that was committed before then is still to come.`;
  const caughtUp = earliest(tables, t => t.figures.caught_up);
  const unconfirmed = tables.filter(t => t.unconfirmed).length;
  return [
    caughtUp && `Caught up at ${fullTime(caughtUp)}: polling found nothing more to send.`,
    unconfirmed && `Late rows are ruled out once ${tables.length === 1 ? 'the table' : plural(unconfirmed, 'table')} ${unconfirmed === 1 ? 'has' : 'have'} been watched for one lookback.`,
  ].filter(Boolean).join(' ');
}

// worstReason is the first line of what the list begins with.
function worstReason(c) {
  const table = c.finding?.verdict === c.worst ? undefined : c.tables[0];
  const {verdict, why} = (table ?? c).finding;
  const name = table && !isPaused(table) ? `${c.name}, ${table.table}` : c.name;
  const line = why?.split('\n')[0] ?? (table?.first_load ? 'Its first load is under way.' : `It is ${verdict}.`);
  return `${name}: ${line.length > 300 ? `${line.slice(0, 300)}…` : line}`;
}

function answer(tone, headline, subline) {
  byID('answer').className = tone;
  update('headline', headline);
  update('subline', subline);
  document.title = `${headline} · Tidemark`;
}

// drawCounts keeps the chosen state when nothing has it any more, so that it can be let go.
function drawCounts({connectors}) {
  const verdicts = verdictsOf(connectors);
  update('counts', Object.keys(tones).filter(v => v === view.state || verdicts.includes(v)).map(v => html('button', {
    class: `badge ${tones[v]}`, 'data-key': v, 'aria-pressed': v === view.state, title: 'Show only these',
    click: change(() => { view.state = v === view.state ? '' : v; }),
  }, `${whole(verdicts.filter(other => other === v).length)} ${v}`)));
}

function drawWorkers({version, workers, now}) {
  update('version', version);
  update('updated', `as of ${clock(now)} ${zone(now)}`);
  update('workers', workers.map(w => html('li', {class: w.silent ? 'bad' : 'good', 'data-key': w.id}, w.id, ' ',
    html('span', {class: 'dim'}, w.silent ? 'does not answer' : plural(w.tables, 'table'), w.leader && workers.length > 1 && ', leader'))));
}
