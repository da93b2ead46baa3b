
// The charts share one frame.
const frame = {width: 380, height: 130, left: 48, right: 374, top: 18, bottom: 110};
const viewBox = `0 0 ${frame.width} ${frame.height}`;
const across = share => frame.left + share * (frame.right - frame.left);
const up = share => frame.bottom - share * (frame.bottom - frame.top);
const label = (x, y, anchor, text, more = {}) => svg('text', {x, y, 'text-anchor': anchor, ...more}, text);
const below = (share, anchor, text) => label(across(share), frame.bottom + 15, anchor, text);
const blank = text => svg('svg', {viewBox}, label(frame.width / 2, frame.height / 2, 'middle', text));

// roundUp returns 2, 4 or 10 times a power of ten, so that its half is round too.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 10].find(factor => factor * power >= value);
}

const grid = (top, show) => [0, 0.5, 1].flatMap(share => [
  svg('line', {class: 'grid', x1: frame.left, x2: frame.right, y1: up(share), y2: up(share)}),
  label(frame.left - 6, up(share) + 4, 'end', share ? show(share * top) : '0'),
]);

function timeChart(samples, of, show) {
  if (samples.length < 2) return blank('Collecting samples…');
  const last = samples.at(-1).at;
  const span = last - samples[0].at;
  const top = roundUp(Math.max(1, ...samples.map(of)));
  const x = s => across(1 - (last - s.at) / span);
  const points = samples.map(s => `${x(s)},${up(of(s) / top)}`).join(' ');
  return svg('svg', {viewBox, role: 'img', 'aria-label': `At most ${show(greatest(samples, of))} in the last ${duration(span * 1000)}`},
    grid(top, show),
    svg('polygon', {class: 'area', points: `${x(samples[0])},${up(0)} ${points} ${across(1)},${up(0)}`}),
    svg('polyline', {class: 'curve', points}),
    below(0, 'start', ago(span * 1000)), below(1, 'end', 'now'));
}

// The worker's buckets double from 125 ms. One more holds the rows beyond the last.
const buckets = 17;
const bucketEdge = ms => Math.log2(ms / 125) + 1;

function latenessChart(connectors) {
  const rows = Array(buckets).fill(0);
  for (const {late} of connectors.flatMap(c => c.tables)) {
    for (const b of late.buckets) rows[Math.round(bucketEdge(b.up_to_ms)) - 1] += b.rows;
    rows[buckets - 1] += late.rows - sum(late.buckets, b => b.rows);
  }
  const lookbacks = connectors.filter(c => c.tables.some(t => t.late.rows)).map(c => c.lookback_ms);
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
  return svg('svg', {viewBox, role: 'img', 'aria-label': 'Late rows by lateness, against the lookback'},
    grid(top, brief), bars,
    [1e3, 1e4, 6e4, 6e5, 36e5].map(ms => below(bucketEdge(ms) / buckets, 'middle', duration(ms))),
    svg('line', {class: 'limit', x1: x, x2: x, y1: 4, y2: up(0)}),
    label(limit < 8 ? x + 5 : x - 5, 12, limit < 8 ? 'start' : 'end', `${name} ${duration(lookback)}`, {class: 'limit'}));
}
