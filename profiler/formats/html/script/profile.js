// The data that page.py embeds, indexed for the views.

const page = JSON.parse(document.getElementById("data").textContent);
const ROOT = -1;
const TIERS = page.whole.tier_names;

const addTiers = (a, b) => a.map((ticks, tier) => ticks + (b[tier] ?? 0));
const mainTier = (tiers) => (sum(tiers) ? tiers.indexOf(Math.max(...tiers)) : null);

function describeTiers(tiers) {
  const share = (ticks, tier) => ticks && `${percent(ticks, sum(tiers))} ${TIERS[tier]}`;
  return tiers.map(share).filter(Boolean).join(", ");
}

function remembered(make) {
  const made = new Map();
  return (key) => (made.has(key) ? made : made.set(key, make(key))).get(key);
}

// A function that gives the rows with some key.
function indexed(rows, keyOf) {
  const groups = Map.groupBy(rows, keyOf);
  return (key) => groups.get(key) ?? [];
}

// The whole run, or one thread. Each numbers its subs in its own way, so the URL has their labels.
class Profile {
  constructor(data) {
    Object.assign(this, data);
    this.counted = data.run.counted;
    this.sources = new Map([...page.whole.sources, ...data.sources]);
    this.named = new Map(data.subs.map((sub) => [sub.label, sub]));
    this.linesIn = indexed(data.lines, (row) => row.file);
    this.linesOf = indexed(data.lines, (row) => row.sub);
    this.files = [...new Set([...data.lines, ...data.subs].map((row) => row.file))];
  }

  label = (sub) => this.subs[sub]?.label ?? page.markers[sub];
  time = (ticks) => duration(ticks * this.run.seconds_per_tick);
  text = (row) => this.sources.get(row.file)?.[row.line - 1] ?? "";
}

const THREADS = new Map(page.threads);
const profileOf = remembered((thread) => new Profile(THREADS.get(thread) ?? page.whole));

// The two measures of cost, and the fields of a row that hold them.
const WEIGHTS = {
  time: { own: "ticks", total: "total_ticks", show: (ticks) => profile.time(ticks), unit: "" },
  ops: { own: "ops", total: "total_ops", show: count, unit: " ops" },
};
const costOf = (row) => row[WEIGHTS[state.weight].own];
const amount = (cost) => WEIGHTS[state.weight].show(cost) + WEIGHTS[state.weight].unit;
const heaviest = (rows) => rows.reduce((a, b) => (costOf(b) > costOf(a) ? b : a), rows[0]);

// What differs from the old profile, in ops if both have counts, and otherwise in seconds.
const comparison = page.comparison && {
  ...page.comparison,
  measure: page.comparison.counted ? "ops" : "time",
  show: page.comparison.counted ? count : duration,
  bySub: new Map(page.comparison.subs.filter((it) => !it.gone).map((it) => [it.name, it])),
  linesIn: indexed(
    page.comparison.lines.filter((it) => !it.gone),
    (it) => it.file,
  ),
};
const comparing = () => Boolean(comparison) && !state.thread;
