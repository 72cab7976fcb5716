// The kinds of column that the tables share.

const NO_COUNTS = "This profile has no counts";
const LONGEST_NAME = 30; // characters

function figure(title, value, show, width) {
  const cell = (row) => (value(row) === null ? note(ABSENT) : show(value(row), row));
  return { title, value, cell, width };
}

function countColumn(title, rows, key) {
  const column = figure(
    title,
    (row) => row[key],
    count,
    count(largest(rows, (row) => row[key])).length,
  );
  return { ...column, hint: profile.counted ? "" : NO_COUNTS };
}

const timeColumn = (title, ticks) =>
  figure(title, ticks, (n) => (n ? profile.time(n) : note("0")), 7);
const sizeColumn = (title, bytes) => figure(title, bytes, (n) => (n ? size(n) : ""), 10);

function costColumn(title, rows, weight, part) {
  const key = WEIGHTS[weight][part];
  return weight === "ops" ? countColumn(title, rows, key) : timeColumn(title, (row) => row[key]);
}

// Adds each figure's share of the whole run, in words and as a bar behind them.
function withShare(column) {
  const whole = costOf(profile.total);
  const share = (row) => el("span", { className: "share" }, percent(column.value(row) ?? 0, whole));
  const style = (row) => `--share:${whole && Math.min(100, (100 * column.value(row)) / whole)}%`;
  const cell = (row) => [column.cell(row), share(row)];
  return { ...column, cell, style, width: column.width + 7, className: "metered" };
}

function wordColumn(title, rows, value, longest, wrap = (text) => text) {
  const cell = (row) => el("span", { title: value(row) }, wrap(value(row), row));
  const width = Math.min(
    longest,
    largest(rows, (row) => value(row).length),
  );
  return { title, value, cell, width, words: true, grow: true };
}

// `labelOf` gives a row's sub, and `changesOf` where its name leads.
function subColumn(title, rows, labelOf, changesOf = toSub) {
  const wrap = (label, row) =>
    profile.named.has(label) && !row.gone ? link(changesOf(label), {}, label) : note(label);
  const longest = innerWidth < 600 ? 18 : LONGEST_NAME;
  return { ...wordColumn(title, rows, labelOf, longest, wrap), className: "name" };
}

function placeColumn(rows, labelOf) {
  const wrap = (text, row) =>
    row.gone
      ? note(text)
      : link(toLine(labelOf(row), row), { className: "place", title: row.file }, text);
  return { ...wordColumn("Where", rows, place, Infinity, wrap), grow: false };
}

function tierColumn() {
  const compiled = (row) => (row.ticks ? row.tiers[1] / row.ticks : null);
  const cell = (row) =>
    row.ticks > 0 && [tierBar(row.tiers), note(`${Math.round(100 * compiled(row))}%`)];
  const hint = "The tiers of its own time, and the share that was compiled";
  return { title: "Tier", value: compiled, cell, width: 10, className: "tier", hint };
}

const tierTimeColumns = () =>
  TIERS.map((name, tier) => timeColumn(capital(name), (row) => row.tiers[tier]));

function changeColumn(title, rows, change, show) {
  const cell = (row) => {
    const by = change(row);
    return by ? el("span", { className: by > 0 ? "worse" : "better" }, signed(by, show)) : "";
  };
  const width =
    1 + (show === count ? count(largest(rows, (row) => Math.abs(change(row)))).length : 7);
  return { title, value: (row) => Math.abs(change(row)), cell, width };
}
