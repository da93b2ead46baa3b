
// The charts share one frame, in pixels. It is fitted to the window, since scaling would shrink the labels.
const frame = {height: 130, left: 48, right: 0, top: 18, bottom: 110};
const fitFrame = () => { frame.right = byID('rate').clientWidth - 6; };
const plot = (description, ...parts) => svg('svg', {height: frame.height, role: 'img', 'aria-label': description}, ...parts);
const across = share => frame.left + share * (frame.right - frame.left);
const up = share => frame.bottom - share * (frame.bottom - frame.top);
const label = (x, y, anchor, text, more = {}) => svg('text', {x, y, 'text-anchor': anchor, ...more}, text);
const below = (share, anchor, text) => label(across(share), frame.bottom + 15, anchor, text);
const blank = text => html('p', {class: 'blank dim'}, text);

// roundUp returns 2, 4 or 10 times a power of ten, so that its half is round too.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 10].find(factor => factor * power >= value);
}

// roundSecondsUp is roundUp in the unit that a duration is shown in.
function roundSecondsUp(seconds) {
  const units = [1, 60, 3600, 86400];
  const unit = units.findLast(size => size <= seconds);
  return Math.min(unit * roundUp(seconds / unit), ...units.filter(size => size > seconds));
}

const grid = (top, show) => [0, 0.5, 1].flatMap(share => [
  svg('line', {class: 'grid', x1: frame.left, x2: frame.right, y1: up(share), y2: up(share)}),
  label(frame.left - 6, up(share) + 4, 'end', share ? show(share * top) : '0'),
]);

const stepSeconds = 5;
// A sample speaks for the time until the next is overdue.
const adjoins = (earlier, later) => later - earlier <= 2 * stepSeconds;

// unbroken splits samples where some are missing, so that no line is drawn over what is not known.
function unbroken(samples) {
  const runs = [];
  for (const [i, sample] of samples.entries()) {
    if (i === 0 || !adjoins(samples[i - 1].at, sample.at)) runs.push([]);
    runs.at(-1).push(sample);
  }
  return runs;
}

// timeChart ends at the time of the worker's answer, however old the last sample is.
function timeChart({history, now, isMeasured}, of, show, round) {
  const samples = history.filter(s => of(s) !== undefined);
  if (samples.length < 2) return blank(isMeasured ? 'Collecting samples…' : 'No table is being read.');
  const start = history[0].at;
  const end = Math.max(now / 1000, samples.at(-1).at);
  const top = round(Math.max(1, ...samples.map(of)));
  const x = s => across((s.at - start) / (end - start));
  const curves = unbroken(samples).flatMap(run => {
    const points = run.map(s => `${x(s)},${up(of(s) / top)}`).join(' ');
    return [svg('polygon', {class: 'area', points: `${x(run[0])},${up(0)} ${points} ${x(run.at(-1))},${up(0)}`}), svg('polyline', {class: 'curve', points})];
  });
  return plot(`At most ${show(greatest(samples, of))} since ${clock(start * 1000)}`,
    grid(top, show), curves, below(0, 'start', clock(start * 1000)), below(1, 'end', clock(end * 1000)));
}

// The worker's buckets double from 125 ms. One more holds the rows beyond the last.
const buckets = 17;
const bucketEdge = ms => Math.log2(ms / 125) + 1;

function latenessChart(connectors) {
  const rows = Array(buckets).fill(0);
  for (const {figures: {late}} of tablesOf(connectors)) {
    for (const b of late.buckets ?? []) rows[Math.round(bucketEdge(b.up_to_ms)) - 1] += b.rows;
    rows[buckets - 1] += late.rows - sum(late.buckets ?? [], b => b.rows);
  }
  const lookbacks = connectors.filter(c => c.tables.some(t => t.figures.late.rows)).map(c => c.lookback_ms);
  if (lookbacks.length === 0) return blank('No row has been late.');
  const lookback = Math.min(...lookbacks);
  const limit = Math.min(Math.max(bucketEdge(lookback), 0), buckets);
  const top = roundUp(Math.max(2, ...rows));
  const bars = rows.map((count, i) => {
    const y = up(Math.max(count / top, 0.02));
    const range = i < buckets - 1 ? `up to ${duration(125 << i)}` : `over ${duration(125 << i - 1)}`;
    return count && svg('rect', {class: i >= limit ? 'warn' : 'note', x: across(i / buckets) + 1, y, width: across(1 / buckets) - frame.left - 2, height: up(0) - y},
      svg('title', {}, `${plural(count, 'row')} ${range} late`));
  });
  const x = across(limit / buckets);
  const name = lookbacks.some(ms => ms !== lookback) ? 'shortest lookback' : 'lookback';
  const ticks = frame.right < 340 ? [1e3, 6e4, 36e5] : [1e3, 1e4, 6e4, 6e5, 36e5];
  return plot('Late rows by lateness, against the lookback',
    grid(top, brief), bars,
    ticks.map(ms => below(bucketEdge(ms) / buckets, 'middle', duration(ms))),
    svg('line', {class: 'limit', x1: x, x2: x, y1: 4, y2: up(0)}),
    label(limit < 8 ? x + 5 : x - 5, 12, limit < 8 ? 'start' : 'end', `${name} ${duration(lookback)}`, {class: 'limit'}));
}

function drawScopes(overview) {
  const names = ['', ...overview.connectors.map(c => c.name).sort()];
  update('scope', names.map(value => html('option', {value, 'data-key': value}, value || 'all connectors')));
  if (byID('scope').value !== view.scope) byID('scope').value = view.scope;
}

function drawCharts(overview) {
  const connectors = overview.connectors.filter(c => !view.scope || c.name === view.scope);
  const tables = tablesOf(connectors);
  const latest = overview.history.at(-1);
  const rateIsCurrent = connectors.length > 0 && latest && adjoins(latest.at, overview.now / 1000);
  byID('charts').hidden = overview.connectors.length === 0 && overview.history.length < 2;
  fitFrame();
  update('rate', timeChart({...overview, isMeasured: connectors.length > 0}, s => s.per_second, brief, roundUp));
  update('lag', timeChart({...overview, isMeasured: Boolean(lagOf(tables))}, s => s.lag_seconds, seconds => duration(seconds * 1000), roundSecondsUp));
  update('late', latenessChart(connectors));
  update('rate-now', rateIsCurrent && brief(latest.per_second));
  update('lag-now', lagOf(tables));
  update('late-now', tables.length && whole(sum(tables, t => t.figures.late.rows)));
}
