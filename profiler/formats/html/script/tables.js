// The tables of costs, changes and events. A search filters each of them.

const ownLabel = (row) => profile.label(row.sub);
const toOwnLine = (row) => toLine(ownLabel(row), row);
const wasSeen = (row) => row.ops || row.ticks || row.total_ticks || row.calls;
const reasonOf = (deopt) => `expected ${deopt.expected}, found ${deopt.found}`;
const otherWeight = () => (state.weight === "time" ? "ops" : "time");
const ownColumn = (rows, weight) => costColumn(capital(weight), rows, weight, "own");
const totalColumn = (rows, weight) => ({
  ...costColumn(`Total ${weight}`, rows, weight, "total"),
  hint:
    weight === "ops" && !profile.counted ? NO_COUNTS : "With its callees, counting recursion once",
});

function subsTable() {
  const rows = profile.subs.filter(wasSeen);
  const columns = [
    subColumn("Sub", rows, ownLabel),
    withShare(ownColumn(rows, state.weight)),
    withShare(totalColumn(rows, state.weight)),
    tierColumn(),
    countColumn("Calls", rows, "calls"),
    profile.counted && sizeColumn("Allocated", (row) => row.allocated),
    ownColumn(rows, otherWeight()),
    totalColumn(rows, otherWeight()),
    tierTimeColumns(),
    placeColumn(rows, ownLabel),
  ];
  return { rows, columns, target: (row) => toSub(row.label), text: ownLabel, label: ownLabel };
}

// Of lines or of ops, which `describe` puts in words.
function partsTable(rows, title, describe) {
  const columns = [
    { ...placeColumn(rows, ownLabel), className: "name" },
    withShare(ownColumn(rows, state.weight)),
    wordColumn(title, rows, describe, 36),
    tierColumn(),
    title === "Source" && countColumn("Hits", rows, "hits"),
    profile.counted && sizeColumn("Allocated", (row) => row.allocated),
    ownColumn(rows, otherWeight()),
    { ...subColumn("Sub", rows, ownLabel), className: "" },
  ];
  return { rows, columns, target: toOwnLine, text: (row) => `${ownLabel(row)}\n${describe(row)}` };
}

function compilesTable() {
  const rows = profile.compiles.map((it) => ({ ...it, line: it.loop_line || it.line }));
  const inlined = (row) => row.inlined.map(profile.label).join(", ");
  const columns = [
    subColumn("Sub", rows, ownLabel),
    figure(
      "Took",
      (row) => row.seconds,
      (seconds) => duration(seconds),
      7,
    ),
    sizeColumn("Code", (row) => row.code_size),
    { ...wordColumn("Part", rows, (row) => (row.loop_line ? "loop" : "whole"), 5), grow: false },
    placeColumn(rows, ownLabel),
    wordColumn("Inlined", rows, inlined, 100),
  ];
  const text = (row) => `${ownLabel(row)}\n${inlined(row)}`;
  return { rows, columns, order: "Took", target: toOwnLine, text, empty: "Nothing was compiled." };
}

function deoptsTable() {
  const rows = profile.deopts;
  const columns = [
    subColumn("Sub", rows, ownLabel),
    figure("Count", (row) => row.count, count, count(largest(rows, (row) => row.count)).length),
    placeColumn(rows, ownLabel),
    wordColumn("Reason", rows, reasonOf, 100),
  ];
  const text = (row) => `${ownLabel(row)}\n${reasonOf(row)}`;
  return { rows, columns, order: "Count", target: toOwnLine, text, empty: "No guard failed." };
}

function eventsTable() {
  const [from, to] = timeRange();
  const events = shownTracks().flatMap((track) => track.events);
  const rows = events.filter((it) => it.start + it.length >= from && it.start <= to);
  const kind = (row) => page.kinds[row.kind];
  const detail = (_, row) => [
    row.label && [link(toEvent(row), {}, row.label), " "],
    eventDetail(row),
  ];
  const columns = [
    {
      ...figure(
        "At",
        (row) => row.start,
        (ns) => `${(ns / 1e9).toFixed(4)} s`,
        10,
      ),
      ascends: true,
    },
    shownTracks().length > 1 && wordColumn("Thread", rows, (row) => row.thread, 12),
    { ...wordColumn("Event", rows, kind, 16), grow: false },
    figure(
      "Took",
      (row) => row.length,
      (ns) => (ns ? duration(ns / 1e9) : ""),
      7,
    ),
    wordColumn("Detail", rows, (row) => `${row.label} ${eventDetail(row)}`.trim(), 140, detail),
    placeColumn(rows, (row) => row.label),
  ];
  const text = (row) => `${row.label}\n${kind(row)}\n${row.reason}`;
  return {
    rows,
    columns,
    order: "At",
    target: toEvent,
    text,
    empty: "Nothing happened in this range.",
  };
}

function changesTable(by) {
  const rows = comparing() ? comparison[by] : [];
  const { show, counted, measure } = comparison;
  const side = (title, key) =>
    counted
      ? countColumn(title, rows, key)
      : figure(
          title,
          (row) => row[key],
          (it) => show(it),
          7,
        );
  const name = (row) => row.name;
  const columns = [
    by === "subs"
      ? subColumn("Sub", rows, name)
      : { ...placeColumn(rows, name), className: "name" },
    changeColumn("Change", rows, (row) => row.after - row.before, show),
    figure(
      "%",
      (row) => (row.before ? Math.abs(row.after / row.before - 1) : Number.MAX_VALUE),
      (_, row) => (row.gone ? "gone" : growth(row.before, row.after)),
      8,
    ),
    by === "lines" && wordColumn("Source", rows, (row) => row.source, 36),
    side(`Old ${measure}`, "before"),
    side(`New ${measure}`, "after"),
    counted &&
      changeColumn("Change in time", rows, (row) => row.new_seconds - row.old_seconds, duration),
    by === "lines" ? { ...subColumn("Sub", rows, name), className: "" } : placeColumn(rows, name),
  ];
  const target = (row) => !row.gone && (by === "subs" ? toSub(row.name) : toLine(row.name, row));
  const empty = comparing()
    ? `No ${by} changed.`
    : "Only whole runs are compared: choose all threads.";
  const text = (row) => `${row.name}\n${row.source}`;
  return { rows, columns, order: "Change", target, text, empty, label: by === "subs" && name };
}

const TABLES = {
  "changed-subs": ["Changed subs", () => changesTable("subs")],
  "changed-lines": ["Changed lines", () => changesTable("lines")],
  subs: ["Subs", subsTable],
  lines: [
    "Lines",
    () => partsTable(profile.lines.filter(wasSeen), "Source", (row) => profile.text(row).trim()),
  ],
  ops: ["Ops", () => partsTable(profile.ops, "Op", (row) => row.text)],
  compiles: ["Compiles", compilesTable],
  deopts: ["Deopts", deoptsTable],
  events: ["Events", eventsTable],
};

function setUpTables() {
  const grid = new Grid($("table"), "sort");
  let selected = {};
  const titles = CHOICES.table.map((name) => [name, TABLES[name][0]]);
  chooser("tables", "table", Object.fromEntries(titles), { sort: "" });

  watch("sub file line weight", () => {
    selected = selection();
    grid.paint();
  });
  watch("table sort weight find range", (set) => {
    if (set.size === 1 && set.has("range") && state.table !== "events") return;
    const table = TABLES[state.table][1]();
    const rows = state.find ? table.rows.filter((row) => isFound(table.text(row))) : table.rows;
    const isSelected = table.label
      ? (row) => table.label(row) === selected.sub?.label
      : (row) => row.line === selected.line && row.file === selected.file;
    const empty = table.rows.length
      ? "Nothing here matches the search."
      : (table.empty ?? "Nothing was seen to run.");
    const marks = (row) => (isSelected(row) ? "selected" : "");
    grid.set({ order: capital(state.weight), ...table, rows, empty, marks });
    grid.rewind();
    const some = rows.length < table.rows.length ? `${count(rows.length)} of ` : "";
    $("table-count").textContent = some + plural(table.rows.length, "row");
  });
}
