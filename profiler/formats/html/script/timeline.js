// The timeline: some lanes for each thread, on one clock. Times are in nanoseconds.

const RUN_LENGTH = largest(page.tracks, (track) => track.offset + track.length);
const SHORTEST_RANGE = 10_000;
const MARK = 3; // pixels: of the events that lie closer than this, only one is drawn
const EVENT_LANES = {
  Compiler: ["compile", "install", "invalidate"],
  Deopts: ["deopt"],
  Collector: ["minor", "major"],
};

const shownTracks = () =>
  page.tracks.filter((track) => !state.thread || track.name === state.thread);
const moment = (time) => duration(time / 1e9, 5);
const toEvent = (event) => event.label && toLine(event.label, event);

function timeRange() {
  const [from, to] = state.range.split("-").map(Number);
  return from >= 0 && from < to && to <= RUN_LENGTH ? [from, to] : [0, RUN_LENGTH];
}

function showRange(from, to, options) {
  const length = Math.round(Math.min(Math.max(to - from, SHORTEST_RANGE), RUN_LENGTH));
  const start = Math.round(clamp(from, 0, RUN_LENGTH - length));
  go({ range: length < RUN_LENGTH ? `${start}-${start + length}` : "" }, options);
}

function eventDetail(event) {
  const total = event.total ? `, which took ${duration(event.total / 1e9)}` : "";
  return present([
    event.reason,
    event.used > 0 && `${size(event.kept)} of ${size(event.used)} survived`,
    event.count > 1 && `stands for ${count(event.count)} in a row${total}`,
  ]).join("; ");
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS(document.querySelector("svg").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

class Timeline {
  constructor(element) {
    this.element = element;
    const move = (by, scale) => () => {
      const [middle, half] = [this.timeAt(0.5 + by), ((this.to - this.from) * scale) / 2];
      showRange(middle - half, middle + half, { replace: Boolean(state.range) });
    };
    const [zoomIn, zoomOut] = [move(0, 0.5), move(0, 2)];
    const pans = { ArrowLeft: move(-0.25, 1), ArrowRight: move(0.25, 1) };
    onKeys(element, {
      ...pans,
      "+": zoomIn,
      "=": zoomIn,
      "-": zoomOut,
      Escape: () => go({ range: "" }),
    });
    [$("closer").onclick, $("further").onclick] = [zoomIn, zoomOut];
    element.onpointerdown = (event) => this.drag(event);
    element.onpointerleave = () => this.describe();
    onResize(element, () => this.draw());
    watch("graph range find pane", () => this.draw());
  }

  timeAt = (fraction) => this.from + fraction * (this.to - this.from);
  fractionAt = (time) => (time - this.from) / (this.to - this.from);

  pointed(event) {
    const { left, width } = this.axis.getBoundingClientRect();
    return clamp((event.clientX - left) / width, 0, 1);
  }

  draw() {
    if (state.graph !== "timeline") return;
    [this.from, this.to] = timeRange();
    this.axis = el("div", { className: "plot axis" });
    const { scrollTop } = this.element;
    this.element.replaceChildren(this.lane("", this.axis, "ruler"));
    this.width = this.axis.clientWidth || innerWidth;
    fill(this.axis, this.ticks());
    this.element.append(...shownTracks().map((track) => this.track(track)));
    this.element.scrollTop = scrollTop;
    $("whole-run").hidden = !state.range;
    this.describe();
  }

  lane = (name, plot, kind = "") => el("div", { className: `lane ${kind}` }, note(name), plot);

  ticks() {
    const least = ((this.to - this.from) * 90) / this.width;
    const step = [1, 2, 5, 10]
      .map((n) => n * 10 ** Math.floor(Math.log10(least)))
      .find((n) => n >= least);
    const ticks = [];
    for (let at = Math.ceil(this.from / step) * step; at < this.to; at += step) {
      ticks.push(
        el("span", { style: `left:${100 * this.fractionAt(at)}%` }, duration(at / 1e9, 9)),
      );
    }
    return ticks;
  }

  track(track) {
    const lanes = Object.entries(EVENT_LANES).map(([name, kinds]) => {
      const events = track.events.filter((event) => kinds.includes(event.kind));
      return events.length > 0 && this.lane(name, this.marks(events));
    });
    const sampled = track.slices.length > 0 && [
      this.lane("Tiers", this.tiers(track), "tall"),
      this.lane("Busiest", this.subs(track)),
    ];
    const title = page.tracks.length > 1 && el("h3", {}, track.name);
    const omitted =
      track.omissions.length > 0 && el("p", { className: "omitted" }, track.omissions.join(" "));
    return el("div", { className: "track" }, title, sampled, lanes, omitted);
  }

  edge = (track, index) => track.offset + (track.length * index) / track.slices.length;

  // Neighbouring slices are averaged until each column is a few pixels wide.
  columns(track, pixels) {
    const each = track.length / track.slices.length;
    const stride = Math.ceil((pixels * (this.to - this.from)) / this.width / each);
    const columns = [];
    for (let index = 0; index < track.slices.length; index += stride) {
      const slices = track.slices.slice(index, index + stride);
      const [start, end] = [this.edge(track, index), this.edge(track, index + slices.length)];
      if (end > this.from && start < this.to) columns.push({ start, end, slices });
    }
    return columns;
  }

  tiers(track) {
    const columns = this.columns(track, 6);
    for (const it of columns) it.tiers = it.slices.map((slice) => slice.tiers).reduce(addTiers);
    const areas = TIERS.map((_, tier) => {
      const bars = columns
        .filter((it) => it.tiers[tier])
        .map(({ start, end, tiers }) => {
          const y = (upTo) => 1 - sum(tiers.slice(0, upTo)) / Math.max(end - start, sum(tiers));
          const [left, right] = [start, end].map(this.fractionAt);
          return `M${left} ${y(tier)}V${y(tier + 1)}H${right}V${y(tier)}Z`;
        });
      return svg("path", { d: bars.join(""), fill: `var(--tier${tier})` });
    });
    const onpointermove = (event) => {
      const at = this.timeAt(this.pointed(event));
      const column = columns.find((it) => it.start <= at && at <= it.end);
      this.describe(`At ${moment(at)}`, describeTiers(column?.tiers ?? []) || "not running");
    };
    return el(
      "div",
      { className: "plot", onpointermove },
      svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, ...areas),
    );
  }

  // A column goes to the sub that was the busiest in most of its slices.
  subs(track) {
    const runs = [];
    for (const { start, end, slices } of this.columns(track, 80)) {
      const groups = [...Map.groupBy(slices, (slice) => slice.sub)];
      const [label] = groups.reduce((a, b) => (b[1].length > a[1].length ? b : a));
      if (runs.at(-1)?.label === label) runs.at(-1).end = end;
      else runs.push({ label, start, end });
    }
    const bars = runs
      .filter((run) => run.label)
      .map(({ label, start, end }) => {
        const detail = `was mostly the busiest from ${moment(start)} to ${moment(end)}`;
        return this.bar("sub", start, end, label, toSub(label), () => this.describe(label, detail));
      });
    return el("div", { className: "plot" }, bars);
  }

  marks(events) {
    const longest = new Map(); // of each kind at each spot
    for (const event of events) {
      if (event.start + event.length < this.from || event.start > this.to) continue;
      const spot = event.kind + Math.floor((this.fractionAt(event.start) * this.width) / MARK);
      if (event.length >= (longest.get(spot)?.length ?? 0)) longest.set(spot, event);
    }
    const bars = [...longest.values()].map((event) => {
      const took = event.length ? `, for ${duration(event.length / 1e9)}` : "";
      const when = `at ${moment(event.start)}${took}`;
      const facts = present([when, place(event), eventDetail(event)]).join(" · ");
      const describe = () =>
        this.describe(`${capital(page.kinds[event.kind])} ${event.label}`, facts);
      return this.bar(
        event.kind,
        event.start,
        event.start + event.length,
        event.label,
        toEvent(event),
        describe,
      );
    });
    return el("div", { className: "plot" }, bars);
  }

  bar(kind, start, end, label, changes, onpointermove) {
    const [left, right] = [start, end].map((time) => clamp(this.fractionAt(time), 0, 1));
    const className = `bar ${kind}${state.find && isFound(label) ? " match" : ""}`;
    const style = `left:${100 * left}%;width:${100 * (right - left)}%`;
    const onclick = () => (changes ? go(changes) : onpointermove());
    return el(
      "div",
      { className, style, onclick, onpointermove },
      caption(label, (right - left) * this.width),
    );
  }

  drag(down) {
    if (down.button || !down.target.closest(".plot")) return;
    const start = this.pointed(down);
    const band = el("div", { className: "band", style: `height:${this.element.clientHeight}px` });
    const ends = (event) => [start, this.pointed(event)].sort((a, b) => a - b);
    const moved = (event) => Math.abs(event.clientX - down.clientX) > 5;
    const dragging = new AbortController();
    const until = { signal: dragging.signal };
    const stop = () => (dragging.abort(), band.remove());
    addEventListener(
      "pointermove",
      (event) => {
        const [left, right] = ends(event);
        Object.assign(band.style, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
        if (moved(event)) this.axis.append(band);
      },
      until,
    );
    addEventListener("pointercancel", stop, until);
    addEventListener(
      "pointerup",
      (event) => {
        stop();
        if (moved(event)) showRange(...ends(event).map(this.timeAt));
      },
      until,
    );
  }

  describe(title, facts) {
    if (title) fill($("graph-note"), el("b", {}, title), ` ${facts}`);
    else
      fill(
        $("graph-note"),
        "Drag to zoom. Tiers and busiest subs are sampled. The Events table lists the range.",
      );
  }
}
