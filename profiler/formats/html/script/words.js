// Figures as text.

const NUMBER = new Intl.NumberFormat("en-US");
const ABSENT = "–"; // not measured, which is not the same as zero

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const largest = (items, of) => items.reduce((most, item) => Math.max(most, of(item)), 0);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const count = (n) => (n === null ? ABSENT : NUMBER.format(n));
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const signed = (n, show) => (n > 0 ? "+" : n < 0 ? "−" : "") + show(Math.abs(n));
const growth = (before, after) =>
  before ? signed(after - before, (n) => percent(n, before)) : after ? "new" : ABSENT;

function percent(part, whole) {
  if (!whole) return ABSENT;
  return part && part / whole < 0.0005 ? "<0.1%" : `${((100 * part) / whole).toFixed(1)}%`;
}

function duration(seconds, digits = 3) {
  if (!seconds) return "0";
  const units = [
    ["s", 1],
    ["ms", 1e-3],
    ["µs", 1e-6],
  ];
  const [unit, scale] = units.find(([, scale]) => seconds >= scale * 0.9995) ?? ["ns", 1e-9];
  return `${Number((seconds / scale).toPrecision(digits))} ${unit}`;
}

function size(bytes) {
  const unit = [
    ["GiB", 2 ** 30],
    ["MiB", 2 ** 20],
    ["KiB", 2 ** 10],
  ].find(([, n]) => bytes >= n);
  return unit ? `${(bytes / unit[1]).toFixed(1)} ${unit[0]}` : `${bytes} B`;
}

// Names often differ only at one end, as methods do, so both ends are kept.
function shortened(text, room) {
  const letters = [...text];
  if (letters.length <= room) return text;
  if (room < 7) return `${letters.slice(0, room - 1).join("")}…`;
  const end = Math.floor((room - 1) / 2);
  return `${letters.slice(0, room - 1 - end).join("")}…${letters.slice(-end).join("")}`;
}

const baseName = (file) => file.slice(file.lastIndexOf("/") + 1);
const place = ({ file, line, column }) =>
  line ? `${baseName(file)}:${line}${column ? `:${column}` : ""}` : "";
