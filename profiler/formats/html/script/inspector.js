// The selected sub: its figures, its callers and callees, and its ops.

function drawSubHeading() {
  const { sub } = selection();
  fill($("sub-name"), sub?.label ?? "No sub");
  $("sub-name").title = sub?.label ?? "";
  if (!sub) return;
  const share = (cost) => `${amount(cost)} (${percent(cost, costOf(profile.total))})`;
  const compiles = profile.compiles.filter((it) => it.sub === sub.sub).length;
  const hosts = new Set(
    profile.compiles.filter((it) => it.inlined.includes(sub.sub)).map(ownLabel),
  );
  const deopts = sum(profile.deopts.filter((it) => it.sub === sub.sub).map((it) => it.count));
  const toTable = (table, text, title = "") =>
    link({ table, sort: "", find: sub.label, pane: paneWith("tables") }, { title }, text);
  const facts = present([
    `own ${share(costOf(sub))}`,
    `total ${share(sub[WEIGHTS[state.weight].total])}`,
    profile.counted && plural(sub.calls, "call"),
    compiles > 0 && toTable("compiles", plural(compiles, "compile")),
    hosts.size > 0 && toTable("compiles", `inlined in ${count(hosts.size)}`, [...hosts].join(", ")),
    !compiles && !hosts.size && sub.file !== page.host_file && "never compiled",
    deopts > 0 && toTable("deopts", plural(deopts, "deopt")),
  ]);
  fill(
    $("sub-facts"),
    tierBar(sub.tiers),
    facts.map((fact) => el("span", {}, fact)),
  );
}

// `end` is "caller" or "callee". Their links stay among the calls, so that one can walk the graph.
function drawCalls(grid, end, rows) {
  const label = (call) => profile.label(call[end]);
  const walk = (to) => ({ ...toSub(to), detail: "calls" });
  const level = (call) =>
    call.callee_level === undefined ? "" : `${call.caller_level} → ${call.callee_level}`;
  const cost = withShare(costColumn(`Total ${state.weight}`, rows, state.weight, "own"));
  const isHeld = (call) => call.recursive && !call.ticks && !call.ops; // by an outer call
  const columns = [
    subColumn(capital(end), rows, label, walk),
    rows.some(level) && wordColumn("Levels", rows, level, 9),
    { ...cost, cell: (call) => (isHeld(call) ? note("recursive") : cost.cell(call)) },
    countColumn("Calls", rows, "calls"),
    placeColumn(rows, (call) => profile.label(call.caller)),
  ];
  const target = (call) => call[end] >= 0 && walk(label(call));
  grid.set({ columns, rows, target, order: cost.title, empty: `No ${end}s were seen.` });
  grid.rewind();
}

function drawOps(grid, { sub, file, line }) {
  const rows = profile.ops.filter((op) => op.sub === sub?.sub).sort((a, b) => a.op - b.op);
  const columns = [
    figure("#", (op) => op.op, String, 4),
    wordColumn("Op", rows, (op) => op.text, 28),
    withShare(ownColumn(rows, state.weight)),
    ownColumn(rows, otherWeight()),
    placeColumn(rows, ownLabel),
    tierColumn(),
  ];
  const isMarked = (op) => op.file === file && op.line === line;
  const marks = (op) => (isMarked(op) ? "selected" : "");
  grid.set({ columns, rows, marks, target: toOwnLine, empty: "None of its ops were seen to run." });
  grid.reveal(rows.findIndex(isMarked), 3);
}

function setUpInspector() {
  const [callers, callees] = ["callers", "callees"].map((id) => new Grid($(id), id));
  const ops = new Grid($("sub-ops"));
  chooser("details", "detail", { source: "Source", calls: "Calls", ops: "Ops" });
  watch("sub file line weight detail callers callees", () => {
    const selected = selection();
    drawSubHeading();
    if (state.detail === "ops") drawOps(ops, selected);
    if (state.detail !== "calls") return;
    fill($("call-caveats"), profile.call_caveats.join(" "));
    drawCalls(
      callers,
      "caller",
      profile.calls.filter((call) => call.callee === selected.sub?.sub),
    );
    drawCalls(
      callees,
      "callee",
      profile.calls.filter((call) => call.caller === selected.sub?.sub),
    );
  });
  new SourceView($("source"));
}
