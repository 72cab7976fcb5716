// The flame graph. It draws only the frames in view, and is one tab stop with a cursor.

const FRAME = 20; // pixels
const NARROWEST = 3;
const LEGIBLE = 28;
const LETTER = 7;
const TOO_SHORT = "Nothing was measured: the run was too short.";
const SHAPES = {
  folded: "Recursion is folded: a stack has each sub once, and ↻ is an inner call's own cost.",
  full: "The stacks as the dump has them, with each sub under its own caller.",
  callers: "What was running is on top, and below it are the subs that it ran within.",
};

const caption = (text, pixels) =>
  pixels >= LEGIBLE && shortened(text, Math.floor((pixels - 6) / LETTER));

class FlameGraph {
  constructor(element) {
    Object.assign(this, { element, width: innerWidth });
    this.canvas = element.appendChild(el("div", { className: "frames" }));
    element.onscroll = () => this.paint();
    element.onpointerleave = element.onblur = () => this.describe(null);
    element.onfocus = () => this.describe(this.cursor);
    onResize(element, () => this.layOut());
    onKeys(element, {
      ArrowUp: () => this.moveTo(this.cursor.parent),
      ArrowDown: () => this.moveTo(this.drawnBelow(this.cursor)[0]),
      ArrowLeft: () => this.moveTo(this.beside(-1)),
      ArrowRight: () => this.moveTo(this.beside(1)),
      Home: () => this.moveTo(this.root),
      Enter: () => this.open(this.cursor),
      " ": () => go(this.selecting(this.cursor)),
      Escape: () => go({ zoom: "" }),
    });
    watch("weight stacks zoom find graph pane", (set) => this.update(set));
    watch("sub file line weight", () => {
      this.selected = selection().sub?.sub;
      this.paint();
    });
  }

  update(set) {
    const [root, zoomed] = [this.root, this.zoomed];
    this.root = currentTree();
    this.zoomed = zoomedFrame(this.root);
    this.estimated = profile.flames[state.weight].estimated;
    this.about = this.estimated ? "about " : "";
    if (root !== this.root || set.has("find")) [this.found, this.match] = [search(this.root), -1];
    if (root !== this.root || !this.isDrawn(this.cursor)) this.cursor = this.zoomed;
    this.layOut();
    if (root !== this.root || zoomed !== this.zoomed || set.has("graph")) this.scrollToZoom();
    if (set.has("find") && this.found.frames.length) this.scrollTo(this.found.frames[0]);
    $("unzoom").hidden = this.zoomed === this.root;
    $("estimated").hidden = !this.estimated || !this.root.total;
    this.describe(this.element === document.activeElement ? this.cursor : null);
    this.describeSearch();
  }

  pixels = (frame) => (frame.total / this.zoomed.total) * this.width;

  drawnBelow(frame) {
    if (frame.depth < this.zoomed.depth) return [this.zoomed.path[frame.depth + 1]];
    return frame.below.filter((child) => this.pixels(child) >= NARROWEST);
  }

  isDrawn(frame) {
    if (this.zoomed.path.includes(frame)) return true;
    return frame.path.includes(this.zoomed) && this.pixels(frame) >= NARROWEST;
  }

  // Finds the frames that are wide enough to draw, by depth.
  layOut() {
    this.width = this.element.clientWidth || this.width;
    const rows = this.root.total ? this.zoomed.path.map((frame) => [frame]) : [];
    while (rows.at(-1)?.length) rows.push(rows.at(-1).flatMap((frame) => this.drawnBelow(frame)));
    this.rows = rows.slice(0, -1);
    this.canvas.style.height = `${this.rows.length * FRAME}px`;
    this.paint();
  }

  beside(step) {
    const row = this.rows[this.cursor.depth] ?? [];
    return row[row.indexOf(this.cursor) + step];
  }

  // One click may ask for this several times, so it waits until the click has been handled.
  paint() {
    this.painting ??= Promise.resolve().then(() => {
      const { element, canvas, rows } = this;
      const first = Math.floor(element.scrollTop / FRAME);
      const end = first + Math.ceil(element.clientHeight / FRAME) + 2;
      const boxes = rows
        .slice(Math.max(0, first - 1), end)
        .flat()
        .map((frame) => this.box(frame));
      fill(canvas, rows.length ? boxes : el("p", { className: "note empty" }, TOO_SHORT));
      element.ariaActiveDescendantElement = canvas.querySelector(".cursor");
      this.painting = null;
    });
  }

  box(frame) {
    const above = frame.depth < this.zoomed.depth;
    const share = (cost) => `${(100 * cost) / this.zoomed.total}%`;
    const within = this.found.within.get(frame) ?? 0;
    const style = `top:${frame.depth * FRAME}px; background-color:${this.color(frame)};
      left:${above ? 0 : share(frame.start - this.zoomed.start)};
      width:${above ? "100%" : share(frame.total)};
      background-size:${(100 * within) / frame.total}% 2px`;
    const classes = {
      above,
      cursor: frame === this.cursor,
      selected: frame.sub === this.selected,
      match: this.found.subs.has(frame.sub),
      holds: within,
      aside: this.found.frames.length && !within,
    };
    const className = ["frame", ...Object.keys(classes).filter((it) => classes[it])].join(" ");
    const events = { onclick: () => this.open(frame), onpointermove: () => this.describe(frame) };
    const roles = { role: "treeitem", ariaLevel: frame.depth + 1, ariaLabel: this.name(frame) };
    return el(
      "div",
      { className, style, ...roles, ...events },
      caption(this.name(frame), this.pixels(frame)),
    );
  }

  name = (frame) => (frame.again ? "↻ " : "") + profile.label(frame.sub);
  change = (frame) => comparing() && comparison.bySub.get(profile.label(frame.sub));

  color(frame) {
    const tinted = (color, strength) =>
      `color-mix(in oklab, var(--${color}) ${strength}%, var(--card))`;
    if (this.found.subs.has(frame.sub)) return "var(--match)";
    if (comparing()) {
      const { before, after } = this.change(frame) ?? {};
      const strength = 30 + 45 * Math.min(1, Math.abs(after - before) / before);
      return after === before
        ? tinted("neutral", 35)
        : tinted(after > before ? "worse" : "better", strength);
    }
    const itsOwn = state.weight === "time" && state.stacks !== "callers" && sum(frame.own);
    const tier = mainTier(itsOwn ? frame.own : (profile.subs[frame.sub]?.tiers ?? []));
    return tier === null
      ? tinted("neutral", 45)
      : tinted(`tier${tier}`, 46 + ((frame.sub * 7) % 4) * 5);
  }

  describe(frame) {
    if (state.graph !== "flame") return;
    if (!frame?.total) {
      const colors = comparing()
        ? `Red subs grew in ${comparison.measure}, and blue ones shrank.`
        : "Colour is the main tier.";
      return fill($("graph-note"), `${SHAPES[state.stacks]} Width is ${state.weight}. ${colors}`);
    }
    const change = this.change(frame);
    const facts = [
      `${this.about}${amount(frame.total)} (${percent(frame.total, this.root.total)})`,
      state.stacks !== "callers" && `${amount(sum(frame.own))} of its own`,
      state.stacks !== "callers" && state.weight === "time" && describeTiers(frame.own),
      change && `the sub's own ${comparison.measure}: ${growth(change.before, change.after)}`,
    ];
    fill($("graph-note"), el("b", {}, this.name(frame)), ` ${present(facts).join(" · ")}`);
  }

  describeSearch() {
    const { frames, within } = this.found;
    const part = percent(within.get(this.root), this.root.total);
    const share = `${this.about}${part} of ${state.weight}`;
    const position = this.match < 0 ? "" : `${count(this.match + 1)} of `;
    $("matches").hidden = !state.find;
    $("match-count").textContent = frames.length
      ? `${position}${plural(frames.length, "frame")} · ${share}`
      : "No frames";
    $("previous").disabled = $("next").disabled = !frames.length;
  }

  selecting = (frame) => (frame.sub < 0 ? {} : toSub(profile.label(frame.sub)));

  open(frame) {
    this.cursor = frame;
    go({ zoom: zoomTo(frame), ...this.selecting(frame) });
  }

  // Goes to the next match or the one before, and zooms only if it must.
  jump(step) {
    const { frames } = this.found;
    if (!frames.length) return;
    this.match = (Math.max(this.match, step < 0 ? 0 : -1) + step + frames.length) % frames.length;
    const frame = frames[this.match];
    const legible = frame.path.includes(this.zoomed) && this.pixels(frame) >= 2 * LEGIBLE;
    const around = legible ? this.zoomed : frame.path.find((it) => it.total <= 8 * frame.total);
    const pane = this.element.closest("section").checkVisibility() ? state.pane : "graph";
    go(
      { graph: "flame", pane, zoom: zoomTo(around), ...this.selecting(frame) },
      { replace: this.match > 0 },
    );
    this.moveTo(frame);
  }

  moveTo(frame) {
    if (!frame) return;
    this.cursor = frame;
    this.scrollTo(frame);
    this.describe(frame);
  }

  scrollTo(frame) {
    const { element } = this;
    const lowest = (frame.depth + 2) * FRAME - element.clientHeight;
    element.scrollTop = clamp(element.scrollTop, lowest, (frame.depth - 1) * FRAME);
    this.paint();
  }

  // Leaves room for what is under the zoomed frame, and passes over a long trunk of single frames.
  scrollToZoom() {
    const { element } = this;
    let fork = this.zoomed;
    while (this.zoomed === this.root && fork.below[0]?.total > 0.8 * this.root.total)
      fork = fork.below[0];
    const row = fork.depth * FRAME - element.scrollTop;
    if (row < 0 || row > element.clientHeight / 2)
      element.scrollTop = Math.max(0, fork.depth - 2) * FRAME;
    if (fork.depth * FRAME <= element.clientHeight / 2) element.scrollTop = 0;
    this.paint();
  }
}
