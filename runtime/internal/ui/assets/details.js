
// What the list says of one table beyond its figures.

// bar shows a fraction, unless that is not known.
const bar = (fraction, text) => html('div', {}, html('progress', fraction ? {value: fraction} : {}), text, fraction && ` ${Math.floor(100 * fraction)}%`);

function work({finding, first_load: load, sweep, resyncs = []}) {
  // A moving bar would promise progress.
  if (['failed', 'paused', 'stopped', 'starting'].includes(finding.verdict)) return load && html('div', {class: 'dim'}, 'first load unfinished');
  return [
    load && bar(load.fraction, 'first load'),
    sweep?.state === 'SEEDING' && bar(0, 'reading the ledger'),
    sweep?.state === 'SWEEPING' && bar(sweep.fraction, 'sweep'),
    sweep?.held && html('div', {class: 'dim'}, `${plural(sweep.held, 'deletion')} held`),
    sweep?.state === 'WAITING' && html('div', {class: 'dim'}, sweep.completed ? `last sweep: ${whole(sweep.last.sent + sweep.last.deleted)} repaired` : 'not swept yet'),
    ...resyncs.filter(r => r.state !== 'DONE').map(r => bar(0, `resync, ${plural(r.rows, 'row')}`)),
  ];
}

const logFacts = log => [
  ['Log', [log.state.toLowerCase(), log.reason ?? log.error].filter(Boolean).join(': ')],
  ['Behind the log', log.lag_ms !== undefined && `${duration(log.lag_ms)}, with ${plural(log.pending, 'key')} to fetch`],
  ['Owes a sweep', log.debts?.join('; ')],
  ['Slot keeps', log.retained_bytes && `${whole(log.retained_bytes / 2 ** 20)} MiB`],
];

function details(t) {
  const {since, late, caught_up: caughtUp} = t.figures;
  const last = t.sweep?.completed && t.sweep.last;
  const facts = [
    ['Method', t.method], ['Guarantee', t.guarantee], ['Cursor', t.cursor], ['Tidemark', t.tidemark], ['Held by', t.held_by],
    ['Last caught up', caughtUp && fullTime(caughtUp)],
    ['Waiting for', t.waiting], ...(t.left_out ?? []).map(rows => ['Left out', rows]),
    ['Mass deletions', t.sweep?.mass_deletions && `${plural(t.sweep.mass_deletions, 'sweep')} found most of the table gone`],
    ...(t.log ? logFacts(t.log) : []),
    ['Read by', `task ${t.task} on ${t.worker_id}`],
    ['Counted since', since && fullTime(since)],
    ['Late rows', late.rows && `found after ${duration(late.mean_ms)} on average, and ${duration(late.max_ms)} at most`],
    ['Last sweep', last && `ended ${fullTime(Date.parse(t.sweep.ended))} after ${duration(last.ms)}: ` +
      `${plural(last.checked, 'row')} checked, ${whole(last.sent)} sent, ${whole(last.deleted)} deleted`],
    ...(t.resyncs ?? []).map(r => [`Resync ${r.id}`, `${r.range}: ${r.state.toLowerCase()}, ${plural(r.rows, 'row')} sent`]),
    ...t.warnings.map(w => ['Warning', w]),
  ];
  const fact = ([name, text]) => text && html('div', {'data-key': name}, html('dt', {}, name), html('dd', {}, text));
  return html('dl', {}, facts.map(fact));
}
