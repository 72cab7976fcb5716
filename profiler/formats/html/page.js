"use strict";
// Names and source are untrusted, so they only ever reach the page as text nodes or attributes.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const { run, total, subs } = data;
const sources = new Map(data.sources);
const files = [...new Set(data.lines.map((row) => row.file))];
const state = { weight: data.weight, view: "subs", sub: null, file: null, line: null, zoom: null };
const PAGE = 200; // table rows drawn at a time
const FRAME_HEIGHT = 24;

// Words and figures

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const count = (n) => n.toLocaleString("en-US");
const percent = (part, whole) => (whole ? `${((100 * part) / whole).toFixed(1)}%` : "–");
const time = (ticks) => duration(ticks * run.seconds_per_tick);
const label = (sub) => subs[sub]?.label ?? data.markers[sub];
const sourceOf = (row) => sources.get(row.file)?.[row.line - 1] ?? "";
const weightOf = (row) => (state.weight === "ops" ? row.ops : row.ticks);
const addTiers = (a, b) => a.map((ticks, tier) => ticks + (b[tier] ?? 0));

function duration(seconds) {
  if (!seconds) return "0";
  const units = [["s", 1], ["ms", 1e-3], ["µs", 1e-6]];
  const [unit, scale] = units.find(([, scale]) => seconds >= scale * 0.9995) ?? ["ns", 1e-9];
  return `${count(Number((seconds / scale).toPrecision(3)))} ${unit}`;
}

function size(bytes) {
  const unit = [["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10]].find(([, n]) => bytes >= n);
  return unit ? `${(bytes / unit[1]).toFixed(1)} ${unit[0]}` : `${bytes} B`;
}

function describeTiers(tiers) {
  const share = (ticks, tier) => ticks && `${percent(ticks, sum(tiers))} ${data.tier_names[tier]}`;
  return tiers.map(share).filter(Boolean).join(", ");
}

// Elements

function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child || child === 0) element.append(child);
  return element;
}

const note = (text) => el("span", { className: "note" }, text);
const swatch = (tier, style = "") => el("i", { style: `background:var(--tier${tier});${style}` });

function tierBar(tiers) {
  const parts = tiers.map((ticks, tier) => ticks > 0 && swatch(tier, `flex:${ticks / sum(tiers)}`));
  const title = describeTiers(tiers);
  return el("div", { className: "tiers", title, role: "img", ariaLabel: title }, parts);
}

function share(text, part, whole) {
  const fill = el("i", { style: `width:${Math.min(100, whole && (100 * part) / whole)}%` });
  const meter = el("span", { className: "meter" }, fill);
  return el("span", { className: "share" }, text, meter, note(percent(part, whole)));
}

function subLink(sub, level) {
  const text = label(sub) + (level ? `'${level}` : "");
  if (sub < 0) return note(text);
  const onclick = () => {
    select(sub);
    $("calls-section").scrollIntoView({ block: "nearest" });
  };
  return el("button", { className: "link", onclick }, text);
}

function placeLink({ file, line, column }) {
  const onclick = () => {
    showSource(file, line);
    $("source-section").scrollIntoView({ block: "nearest" });
  };
  const text = `${file.split("/").pop()}:${line}${column ? `:${column}` : ""}`;
  return line > 0 && el("button", { className: "link place", title: file, onclick }, text);
}

function drawSwitch(id, key, choices, redraw) {
  const buttons = choices.map((choice) => {
    const onclick = () => {
      state[key] = choice;
      for (const button of buttons) button.ariaPressed = button.value === choice;
      redraw();
    };
    const text = choice[0].toUpperCase() + choice.slice(1);
    return el("button", { value: choice, ariaPressed: state[key] === choice, onclick }, text);
  });
  $(id).replaceChildren(...buttons);
}

// Sortable tables. A column has a title, a value to sort by, and a way to show a row.

const figure = (title, key, show = count) => ({
  title,
  value: (row) => row[key],
  show: (row) => show(row[key], row),
});
const words = (title, value, show = value) => ({ title, value, show, className: "text" });
const subColumn = (title, key) =>
  words(title, (row) => label(row[key]), (row) => subLink(row[key], row[`${key}_level`]));
const placeColumn = words("Where", (row) => `${row.file}:${row.line}`, placeLink);
const codeColumn = (title, text) => words(title, text, (row) => el("code", {}, text(row)));
const collator = new Intl.Collator("en", { numeric: true });

function drawTable(id, wanted, rows, sortedBy, empty) {
  const columns = wanted.filter(Boolean);
  let column = columns.find(({ title }) => title === sortedBy);
  let descending = true;
  let shown = PAGE;

  function header(it) {
    const onclick = () => {
      descending = it === column ? !descending : !it.className;
      column = it;
      draw();
      $(id).querySelector("[aria-sort] button").focus({ preventScroll: true });
    };
    const ariaSort = it !== column ? null : descending ? "descending" : "ascending";
    const button = el("button", { onclick }, it.title);
    return el("th", { className: it.className ?? "", ariaSort }, button);
  }

  function draw() {
    const order = column.className ? collator.compare : (a, b) => a - b;
    const sign = descending ? -1 : 1;
    const sorted = rows.toSorted((a, b) => sign * order(column.value(a), column.value(b)));
    const cell = (row) => (it) => el("td", { className: it.className ?? "" }, it.show(row));
    const body = sorted.slice(0, shown).map((row) => el("tr", {}, columns.map(cell(row))));
    const head = el("thead", {}, el("tr", {}, columns.map(header)));
    $(id).replaceChildren(el("table", {}, head, el("tbody", {}, body)));
    if (!rows.length) $(id).append(el("p", { className: "note empty" }, empty));
    if (rows.length > shown) {
      const onclick = () => {
        shown *= 4;
        draw();
      };
      const text = `Show more (${count(rows.length - shown)} left)`;
      $(id).append(el("button", { className: "link more", onclick }, text));
    }
  }
  draw();
}

// The sections

function drawHeader() {
  document.title = `${run.program} · profile`;
  $("program").textContent = run.program;
  $("method").textContent = `${run.runcore} · ${run.ending} · ${data.method}`;
  const allocated = sum(subs.map((sub) => sub.allocated));
  const facts = [
    ["Wall time", duration(run.wall_seconds)],
    run.counted && ["Ops", count(total.ops)],
    run.counted && ["Calls", count(sum(subs.map((sub) => sub.calls)))],
    allocated && ["Allocated", size(allocated)],
    ["Compiles", count(data.compiles.length)],
    ["Deopts", count(sum(data.deopts.map((deopt) => deopt.count)))],
  ];
  for (const [name, value] of facts.filter(Boolean)) {
    $("facts").append(el("div", {}, el("dt", {}, name), el("dd", {}, value)));
  }
  const legend = total.tiers.map((ticks, tier) => {
    const figures = note(`${time(ticks)} · ${percent(ticks, total.ticks)}`);
    return el("span", {}, swatch(tier), `${data.tier_names[tier]} `, figures);
  });
  if (total.ticks) $("tiers").append(tierBar(total.tiers), el("div", { className: "legend" }, legend));
}

// Frames that differ only in their op are merged: the graph has one box for each path of subs.
function flameTree() {
  const node = (sub, parent) => ({ sub, parent, children: new Map(), own: [0, 0, 0, 0], total: 0 });
  const root = node(-1, null);
  const made = [];
  const nodes = [];
  for (const [above, sub, cost] of data.flames[state.weight].frames) {
    const parent = nodes[above] ?? root;
    if (!parent.children.has(sub)) {
      parent.children.set(sub, node(sub, parent));
      made.push(parent.children.get(sub));
    }
    const merged = parent.children.get(sub);
    merged.own = addTiers(merged.own, cost);
    nodes.push(merged);
  }
  for (const it of made.reverse()) {
    it.total += sum(it.own);
    it.parent.total += it.total;
  }
  return root;
}

function frameBox(node, root, left, width, depth) {
  const timed = state.weight === "time";
  const tiers = timed && sum(node.own) ? node.own : (subs[node.sub]?.tiers ?? []);
  const color = sum(tiers) ? `--tier${tiers.indexOf(Math.max(...tiers))}` : "--unknown";
  const amount = (cost) => (timed ? time(cost) : `${count(cost)} ops`);
  const detail = [
    `${label(node.sub)}: ${amount(node.total)} (${percent(node.total, root.total)})`,
    `${amount(sum(node.own))} of its own`,
    timed && describeTiers(node.own),
  ].filter(Boolean).join(" · ");
  const describe = () => ($("flame-detail").textContent = detail);
  const onclick = () => {
    state.zoom = node;
    drawFlame();
    describe();
    if (node.sub >= 0) select(node.sub);
  };
  const wanted = label(node.sub).toLowerCase().includes($("search").value.toLowerCase());
  const strength = 48 + ((Math.abs(node.sub) * 7) % 4) * 6; // so that neighbours differ
  const style = `left:${100 * left}%;width:${100 * width}%;top:${depth * FRAME_HEIGHT}px;
    --color:var(${color});--strength:${strength}%`;
  const className = wanted ? "frame" : "frame dim";
  const events = { onclick, onmouseenter: describe, onfocus: describe };
  const text = width > 0.012 && label(node.sub);
  return el("button", { className, style, title: detail, ...events }, text);
}

function drawFlame() {
  const path = [];
  for (let node = state.zoom; node; node = node.parent) path.unshift(node);
  const root = path[0];
  const boxes = path.slice(0, -1).map((node, depth) => frameBox(node, root, 0, 1, depth));
  const work = root.total ? [[state.zoom, 0, boxes.length]] : [];
  let height = 0;
  while (work.length) {
    let [node, left, depth] = work.pop();
    const width = node.total / state.zoom.total;
    if (width < 0.001) continue;
    boxes.push(frameBox(node, root, left, width, depth));
    height = Math.max(height, depth + 1);
    for (const child of [...node.children.values()].sort((a, b) => b.total - a.total)) {
      work.push([child, left, depth + 1]);
      left += child.total / state.zoom.total;
    }
  }
  $("flame").replaceChildren(el("div", { style: `height:${height * FRAME_HEIGHT}px` }, boxes));
  $("flame-detail").textContent = root.total
    ? "Click a frame to zoom in, and one above it to zoom out."
    : "Nothing was measured: the run was too short.";
  const origin = data.flames[state.weight].estimated
    ? "Estimated from the calls, with recursion folded."
    : "Sampled stacks.";
  $("flame-note").textContent = `${origin} Width is ${state.weight}; colour is the main tier.`;
}

function drawCosts() {
  const { view, weight } = state;
  const rows = data[view].filter((row) => row.ops || row.ticks || row.total_ticks || row.calls);
  const ownTime = (ticks) => (weight === "time" ? share(time(ticks), ticks, total.ticks) : time(ticks));
  const ownOps = (ops) => (weight === "ops" ? share(count(ops), ops, total.ops) : count(ops));
  const columns = [
    subColumn("Sub", "sub"),
    placeColumn,
    view === "lines" && codeColumn("Source", (row) => sourceOf(row).trim()),
    view === "ops" && codeColumn("Op", (row) => `${row.op}: ${row.text}`),
    figure("Time", "ticks", ownTime),
    view === "subs" && figure("Total time", "total_ticks", time),
    run.counted && figure("Ops", "ops", ownOps),
    run.counted && view === "subs" && figure("Total ops", "total_ops"),
    run.counted && view === "subs" && figure("Calls", "calls"),
    run.counted && view === "lines" && figure("Hits", "hits"),
    rows.some((row) => row.allocated) && figure("Allocated", "allocated", (n) => n ? size(n) : ""),
    words("Tier", (row) => describeTiers(row.tiers), (row) => tierBar(row.tiers)),
  ];
  drawTable("costs", columns, rows, weight === "ops" ? "Ops" : "Time", "Nothing was seen to run.");
}

function drawCalls() {
  $("selected").textContent = label(state.sub);
  const folded = (call) => call.recursive && call.callee_level === undefined;
  const figures = [
    placeColumn,
    run.counted && figure("Calls", "calls"),
    figure("Total time", "ticks", (ticks, call) => (folded(call) ? note("recursive") : time(ticks))),
    run.counted && figure("Total ops", "ops", (ops, call) => (folded(call) ? "" : count(ops))),
  ];
  const order = state.weight === "ops" ? "Total ops" : "Total time";
  const inward = data.calls.filter((call) => call.callee === state.sub);
  const outward = data.calls.filter((call) => call.caller === state.sub);
  drawTable("callers", [subColumn("Caller", "caller"), ...figures], inward, order, "No callers.");
  drawTable("callees", [subColumn("Callee", "callee"), ...figures], outward, order, "No callees.");
}

// The costs on each line of a file, where several subs may share a line.
function linesOf(file) {
  const lines = new Map();
  for (const row of data.lines.filter((row) => row.file === file)) {
    const blank = { ops: 0, hits: 0, ticks: 0, allocated: 0, tiers: [0, 0, 0, 0], deopts: [] };
    const line = lines.get(row.line) ?? blank;
    for (const key of ["ops", "ticks", "allocated"]) line[key] += row[key];
    line.hits = Math.max(line.hits, row.hits);
    line.tiers = addTiers(line.tiers, row.tiers);
    line.mine ||= row.sub === state.sub;
    lines.set(row.line, line);
  }
  for (const deopt of data.deopts) if (deopt.file === file) lines.get(deopt.line).deopts.push(deopt);
  return lines;
}

function deoptBadge(deopts) {
  const reasons = deopts.map((it) => `expected ${it.expected}, found ${it.found}`);
  const times = sum(deopts.map((it) => it.count));
  const more = deopts.length > 1 ? `, and ${deopts.length - 1} more` : "";
  const text = `${count(times)} deopt${times === 1 ? "" : "s"}: ${reasons[0]}${more}`;
  return el("span", { className: "badge", title: reasons.join("\n") }, text);
}

function drawSource() {
  const lines = linesOf(state.file);
  const text = sources.get(state.file) ?? [];
  const numbers = [...new Set([...text.map((_, i) => i + 1), ...lines.keys()])].sort((a, b) => a - b);
  const hottest = [...lines.values()].reduce((most, line) => Math.max(most, weightOf(line)), 1);
  const allocates = [...lines.values()].some((line) => line.allocated);
  const columns = [
    ["Time", (line) => line.ticks > 0 && time(line.ticks)],
    ["%", (line) => weightOf(line) > 0 && percent(weightOf(line), weightOf(total))],
    run.counted && ["Ops", (line) => count(line.ops)],
    run.counted && ["Hits", (line) => count(line.hits)],
    allocates && ["Allocated", (line) => line.allocated > 0 && size(line.allocated)],
    ["Tier", (line) => tierBar(line.tiers)],
  ].filter(Boolean);

  const body = numbers.map((number) => {
    const line = lines.get(number);
    // The square root keeps warm lines visible beside one that takes nearly everything.
    const style = line ? `--strength:${42 * Math.sqrt(weightOf(line) / hottest)}%` : "";
    const code = el("code", {}, text[number - 1]);
    const row = el(
      "tr",
      {},
      columns.map(([, show]) => el("td", {}, line && show(line))),
      el("td", { className: "number" }, number),
      el("td", { className: "code", style }, code, line?.deopts.length > 0 && deoptBadge(line.deopts)),
    );
    row.classList.toggle("mine", Boolean(line?.mine));
    row.classList.toggle("cold", !line?.ops && !line?.ticks);
    row.classList.toggle("selected", number === state.line);
    return row;
  });
  const titles = [...columns.map(([title]) => title), "Line", ""];
  const head = el("thead", {}, el("tr", {}, titles.map((title) => el("th", {}, title))));
  $("source").replaceChildren(el("table", {}, head, el("tbody", {}, body)));
  $("source").scrollTop = (body[numbers.indexOf(state.line)]?.offsetTop ?? 0) - 160;
  $("files").selectedIndex = files.indexOf(state.file);
  $("source-note").textContent = text.length
    ? `Shaded by ${state.weight}. The blue rule marks the lines of ${label(state.sub)}.`
    : "The source of this file is not in the dump.";
}

function drawJit() {
  const inlined = (event) => event.inlined.map(label).join(", ");
  const compiles = [
    subColumn("Compiled", "sub"),
    words("Part", (event) => (event.loop_line ? `loop at line ${event.loop_line}` : "whole sub")),
    codeColumn("Inlined", inlined),
    figure("Took", "seconds", duration),
    figure("Code", "code_size", size),
  ];
  const deopts = [
    subColumn("Deopt in", "sub"),
    placeColumn,
    words("Reason", (event) => `expected ${event.expected}, found ${event.found}`),
    figure("Count", "count"),
  ];
  drawTable("compiles", compiles, data.compiles, "Took", "Nothing was compiled.");
  drawTable("deopts", deopts, data.deopts, "Count", "No deopts.");
}

// Navigation

const heaviest = (rows) => rows.reduce((a, b) => (weightOf(b) > weightOf(a) ? b : a), rows[0]);

function showSource(file, line) {
  Object.assign(state, { file, line });
  drawSource();
}

function select(sub) {
  state.sub = sub;
  drawCalls();
  const { file, line } = heaviest(data.lines.filter((row) => row.sub === sub)) ?? subs[sub];
  showSource(file, line);
}

function drawWeighted() {
  state.zoom = flameTree();
  drawFlame();
  drawCosts();
  if (subs.length) select(state.sub ?? heaviest(subs).sub);
}

$("theme").onclick = () => {
  const { style } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
};
$("search").oninput = drawFlame;
$("files").onchange = () => showSource(files[$("files").selectedIndex], null);
for (const file of files) $("files").append(el("option", {}, file));
drawSwitch("weights", "weight", Object.keys(data.flames), drawWeighted);
drawSwitch("views", "view", ["subs", "lines", "ops"], drawCosts);
drawHeader();
drawWeighted();
drawJit();
