// Puts the views together, and shows what the URL asks for.

// The pane to go to for one of them to be on view. A narrow overview has no tables.
function paneWith(pane) {
  return $(`${pane}-pane`).checkVisibility() ? state.pane : pane;
}

function setUpBar() {
  const ops = ["Ops", page.whole.run.counted ? "" : NO_COUNTS];
  chooser("panes", "pane", {
    overview: "Overview",
    graph: "Graph",
    tables: "Tables",
    source: "Source",
  });
  chooser("weights", "weight", { time: "Time", ops }, { sort: "" });
  $("theme").onclick = () => {
    const isDark = state.theme
      ? state.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    go({ theme: isDark ? "light" : "dark" }, { replace: true });
  };
  fill(
    $("threads"),
    CHOICES.thread.map((name) => el("option", { value: name }, name || "All threads")),
  );
  $("threads").hidden = !THREADS.size;
  $("threads").onchange = () => go({ thread: $("threads").value, zoom: "" });
  watch("", () => ($("threads").value = state.thread));
  watch("", drawSummary);
}

function setUpGraphs() {
  const timeline = [
    "Timeline",
    TIMED ? "" : "This dump has no timeline: it is old, or of several runs",
  ];
  chooser("graphs", "graph", { flame: "Flame graph", timeline });
  chooser("shapes", "stacks", {
    folded: ["Folded", SHAPES.folded],
    full: ["Recorded", SHAPES.full],
    callers: ["Inverted", SHAPES.callers],
  });
  $("unzoom").onclick = () => (go({ zoom: "" }), $("flame").focus());
  $("whole-run").onclick = () => (go({ range: "" }), $("timeline").focus());
  new Timeline($("timeline"));
  return new FlameGraph($("flame"));
}

function setUpSearch(flame) {
  const input = $("search");
  input.oninput = () => go({ find: input.value }, { replace: Boolean(state.find) });
  onKeys(input, {
    Enter: (event) => flame.jump(event.shiftKey ? -1 : 1),
    Escape: () => go({ find: "" }),
  });
  $("next").onclick = () => flame.jump(1);
  $("previous").onclick = () => flame.jump(-1);
  watch("find", () => input.value === state.find || (input.value = state.find));
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input) return;
    event.preventDefault();
    input.select();
  });
}

// The style sheet lays the panes out by these, and must do so before the views measure them.
watch("pane graph detail theme", () => {
  const { pane, graph, detail, theme } = state;
  Object.assign(document.body.dataset, { pane, graph, detail });
  document.documentElement.style.colorScheme = theme;
});
setUpBar();
setUpTables();
setUpInspector();
setUpSearch(setUpGraphs());
history.scrollRestoration = "manual";
addEventListener("popstate", () => show(stateInUrl()));
show(stateInUrl());
