// All that says what is on view. It lives in the URL, so Back, reloading and sharing a link work.

const COMPARISONS = comparison ? ["changed-subs", "changed-lines"] : [];
const TIMED = page.tracks.length > 0;

// The first choice is the default.
const CHOICES = {
  pane: ["overview", "graph", "tables", "source"],
  graph: ["flame", ...(TIMED ? ["timeline"] : [])],
  stacks: ["folded", "full", "callers"],
  table: [
    ...COMPARISONS,
    "subs",
    "lines",
    "ops",
    "compiles",
    "deopts",
    ...(TIMED ? ["events"] : []),
  ],
  detail: ["source", "calls", "ops"],
  weight: [page.weight, ...Object.keys(page.whole.flames)],
  thread: ["", ...THREADS.keys()],
  theme: ["", "light", "dark"],
};
const FREE = ["sub", "file", "line", "zoom", "find", "range", "sort", "callers", "callees"];
const KEYS = [...Object.keys(CHOICES), ...FREE];
const defaultOf = (key) => CHOICES[key]?.[0] ?? "";

let state = {};
let profile; // that of `state.thread`
const watchers = [];

function stateInUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  const valid = (key) => given.has(key) && (CHOICES[key]?.includes(given.get(key)) ?? true);
  return Object.fromEntries(KEYS.map((key) => [key, valid(key) ? given.get(key) : defaultOf(key)]));
}

function urlWith(changes) {
  const entries = Object.entries({ ...state, ...changes });
  return `#${new URLSearchParams(entries.filter(([key, value]) => value !== defaultOf(key)))}`;
}

// Calls `draw` whenever one of the keys is set, or the thread is. It is given the keys that were.
function watch(keys, draw) {
  watchers.push({ keys: ["thread", ...keys.split(" ")], draw });
}

// A key that is set to the value it had still counts, so that a link works again after scrolling.
function show(next, asked = []) {
  const set = new Set([...asked, ...KEYS.filter((key) => next[key] !== state[key])]);
  state = next;
  profile = profileOf(state.thread);
  for (const { keys, draw } of watchers) if (keys.some((key) => set.has(key))) draw(set);
}

// Small steps, such as the keystrokes of a search, `replace` their entry in the history.
function go(changes, { replace = false } = {}) {
  const url = urlWith(changes);
  if (url !== urlWith({})) history[replace ? "replaceState" : "pushState"](null, "", url);
  show({ ...state, ...changes }, Object.keys(changes));
}

const toSub = (label) => ({ sub: label, file: "", line: "", detail: "source" });
const toLine = (label, { file, line }) => ({ ...toSub(label), file, line: String(line) });

// The sub and the line on view. What the URL leaves open is filled in with the hottest.
function selection() {
  const line = Number(state.line) || 0;
  const inFile = profile.files.includes(state.file);
  const here = inFile
    ? profile.linesIn(state.file).filter((row) => !line || row.line === line)
    : [];
  const changed = comparing() ? profile.named.get(comparison.bySub.keys().next().value) : null;
  const sub =
    profile.named.get(state.sub) ??
    profile.subs[heaviest(here)?.sub] ??
    changed ??
    heaviest(profile.subs);
  if (inFile && line) return { sub, file: state.file, line };
  const at = heaviest(here) ?? (sub && heaviest(profile.linesOf(sub.sub))) ?? sub;
  return { sub, file: at?.file ?? "", line: at?.line ?? 0 };
}

const isFound = (text) => text.toLowerCase().includes(state.find.toLowerCase());
