// The figures of the whole run. Each leads to the table that explains it.

function fact(name, value, changes) {
  const content = [note(name), el("b", {}, value)];
  if (!changes) return el("div", { className: "fact" }, content);
  const onclick = () =>
    go(changes.table ? { sort: "", find: "", ...changes, pane: paneWith("tables") } : changes);
  return el("button", { className: "fact", onclick }, content);
}

function runFacts() {
  const { run, total, subs, compiles, deopts } = profile;
  const counted = (name, figure, changes) =>
    run.counted ? fact(name, figure(), changes) : fact(name, note("not counted"));
  const compiling = note(` in ${duration(sum(compiles.map((it) => it.seconds)))}`);
  return [
    run.error?.line > 0 && fact("Failed at", place(run.error), toLine("", run.error)),
    fact("Wall time", duration(run.wall_seconds)),
    counted("Ops", () => count(total.ops), { table: "subs", weight: "ops" }),
    counted("Calls", () => count(sum(subs.map((sub) => sub.calls))), {
      table: "subs",
      sort: "Calls",
    }),
    counted("Allocated", () => size(sum(subs.map((sub) => sub.allocated))), {
      table: "lines",
      sort: "Allocated",
    }),
    fact("Compiles", [count(compiles.length), compiles.length > 0 && compiling], {
      table: "compiles",
    }),
    fact("Deopts", count(sum(deopts.map((it) => it.count))), { table: "deopts" }),
  ];
}

function changeFacts() {
  const { total, counted } = comparison;
  const change = (name, before, after, show) => {
    const className = after > before ? "worse" : after < before ? "better" : "";
    const value = [
      `${show(before)} → ${show(after)} `,
      el("span", { className }, growth(before, after)),
    ];
    return fact(name, value, { table: "changed-subs" });
  };
  return [
    counted && change("Ops", total.old_ops, total.new_ops, count),
    change("Time", total.old_seconds, total.new_seconds, duration),
    fact("Changed subs", count(comparison.subs.length), { table: "changed-subs" }),
  ];
}

function warnings() {
  const { run } = profile;
  return present([
    !run.counted &&
      `${NO_COUNTS}, so a line without time may still have run. For counts, use --runcore subprof.`,
    comparing() && !comparison.counted && "Times are compared, so small changes may be noise.",
    comparing() &&
      comparison.old_ending !== run.ending &&
      `The runs ended differently: ${comparison.old_ending}, then ${run.ending}.`,
    !comparing() && run.ending !== "finished" && `The run ended with: ${run.ending}.`,
    ...profile.caveats,
  ]);
}

function drawSummary() {
  const { run, total } = profile;
  const title =
    comparing() && comparison.old_program !== run.program
      ? [comparison.old_program, run.program]
      : [run.program];
  document.title = `${baseName(run.program)} · ${comparison ? "comparison" : "profile"}`;
  fill($("program"), title.map(baseName).join(" → "));
  $("program").title = title.join(" → ");
  const legend = total.tiers.map((ticks, tier) => {
    const onclick = () =>
      go({ table: "subs", sort: capital(TIERS[tier]), find: "", pane: paneWith("tables") });
    return el(
      "button",
      { onclick, title: profile.time(ticks) },
      swatch(`tier${tier}`),
      `${TIERS[tier]} `,
      note(percent(ticks, total.ticks)),
    );
  });
  const tiers =
    total.ticks > 0 &&
    el("div", { id: "tiers" }, el("div", { className: "legend" }, legend), tierBar(total.tiers));
  fill($("facts"), comparing() ? changeFacts() : runFacts(), tiers);
  rove([...$("facts").querySelectorAll("button")]);
  fill(
    $("method"),
    warnings().map((text) => [el("strong", {}, text), " "]),
    `Recorded by ${run.runcore}. ${profile.method}`,
  );
}
