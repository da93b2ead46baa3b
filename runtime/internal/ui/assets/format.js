
// Figures and times as text.

const whole = new Intl.NumberFormat('en', {maximumFractionDigits: 0}).format;
const brief = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3}).format;
const plural = (n, noun) => `${whole(n)} ${noun}${n === 1 ? '' : 's'}`;
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

// greatest ignores what is not known, and is undefined if nothing is.
const greatest = (items, of) => items.map(of).reduce((most, n) => (n === undefined || n < most ? most : n), undefined);

// earliest is undefined unless every item has a moment.
const earliest = (items, of) => (items.length && items.every(of) ? -greatest(items, item => -of(item)) : undefined);

function duration(ms) {
  if (ms === undefined) return '';
  for (const [unit, size] of [['d', 864e5], ['h', 36e5], ['min', 6e4], ['s', 1e3]]) {
    if (ms >= size) return `${+(ms / size).toFixed(ms < 10 * size ? 1 : 0)} ${unit}`;
  }
  return `${Math.round(ms)} ms`;
}

// Moments are in epoch milliseconds, and are shown in the browser's time zone.
const twoDigits = n => String(n).padStart(2, '0');

function clock(moment) {
  const d = new Date(moment);
  return [d.getHours(), d.getMinutes(), d.getSeconds()].map(twoDigits).join(':');
}

function dateAndClock(moment) {
  const d = new Date(moment);
  return `${[d.getFullYear(), d.getMonth() + 1, d.getDate()].map(twoDigits).join('-')} ${clock(moment)}`;
}

const zoneFormat = new Intl.DateTimeFormat('en', {timeZoneName: 'short'});
const zone = moment => zoneFormat.formatToParts(moment).find(part => part.type === 'timeZoneName').value;
const fullTime = moment => `${dateAndClock(moment)} ${zone(moment)}`;
const ago = (moment, now) => `${duration(Math.max(now - moment, 0))} ago`;
