// The trees that the flame graph draws. Each has one frame for each path of subs.

// What tells a frame from its siblings, and stands for it in the URL.
const keyOf = (sub, again) => 2 * sub + Number(again);
const NO_COST = [0, 0, 0, 0];

class Frame {
  own = NO_COST;
  total = 0;
  start = 0;
  below = []; // its children. Most frames have one or none, so a list is cheaper than a map.

  constructor(sub, parent, again = false) {
    this.sub = sub;
    this.parent = parent;
    this.again = again;
    this.key = keyOf(sub, again);
    this.depth = parent ? parent.depth + 1 : 0;
    this.all = parent?.all ?? []; // the tree's frames, each after its parent
    this.all.push(this);
    parent?.below.push(this);
  }

  get path() {
    const frames = [];
    for (let frame = this; frame; frame = frame.parent) frames.push(frame);
    return frames.reverse();
  }

  child(sub, again = false) {
    return this.find(keyOf(sub, again)) ?? new Frame(sub, this, again);
  }

  find(key) {
    return this.below.find((child) => child.key === key);
  }

  isWithin(sub) {
    let frame = this;
    while (frame && frame.sub !== sub) frame = frame.parent;
    return Boolean(frame);
  }

  add(cost) {
    this.own = addTiers(this.own, cost);
  }
}

function fullTree(recorded) {
  const root = new Frame(ROOT, null);
  const frames = [];
  for (const [parent, sub, cost] of recorded) {
    frames.push((frames[parent] ?? root).child(sub));
    frames.at(-1).add(cost);
  }
  return root;
}

// A stack keeps only the outermost frame of each sub, so a sub's frames still add up to its total.
// What an inner activation spends itself goes to a last frame, which is marked as `again`.
function foldedTree(full) {
  const root = new Frame(ROOT, null);
  const folded = new Map([[full, root]]);
  for (const frame of full.all.slice(1)) {
    const above = folded.get(frame.parent);
    const here = above.isWithin(frame.sub) ? above : above.child(frame.sub);
    folded.set(frame, here);
    if (sum(frame.own))
      (here.sub === frame.sub ? here : here.child(frame.sub, true)).add(frame.own);
  }
  return root;
}

// Upside down: the sub that was running, then those that it ran within, each once.
function callersTree(full) {
  const root = new Frame(ROOT, null);
  const seenUnder = new Map(); // for each sub, the latest stack that had it
  for (const top of full.all.filter((frame) => sum(frame.own))) {
    let here = root;
    for (let frame = top; frame.parent; frame = frame.parent) {
      if (seenUnder.get(frame.sub) !== top) here = here.child(frame.sub);
      seenUnder.set(frame.sub, top);
    }
    here.add(top.own);
  }
  return root;
}

// Gives each frame its total, and its `start` across the graph, with the widest on the left.
function measured(root) {
  for (const frame of root.all.toReversed()) {
    frame.total += sum(frame.own);
    if (frame.parent) frame.parent.total += frame.total;
  }
  for (const frame of root.all) {
    if (frame.below.length > 1) frame.below.sort((a, b) => b.total - a.total);
    let { start } = frame;
    for (const child of frame.below) {
      child.start = start;
      start += child.total;
    }
  }
  return root;
}

const treesOf = remembered((flame) => {
  const full = measured(fullTree(flame.frames));
  const shapes = { folded: foldedTree, callers: callersTree };
  return remembered((shape) => (shape === "full" ? full : measured(shapes[shape](full))));
});
const currentTree = () => treesOf(profile.flames[state.weight])(state.stacks);
const zoomTo = (frame) =>
  frame.path
    .slice(1)
    .map((it) => it.key)
    .join(".");

// Another weight or shape may lack the path. Then the widest frame of the same sub stands in.
function zoomedFrame(root) {
  const keys = state.zoom ? state.zoom.split(".").map(Number) : [];
  const exact = keys.reduce((frame, key) => frame?.find(key), root);
  if (exact?.total) return exact;
  const same = root.all.filter((frame) => frame.total && frame.sub === Math.floor(keys.at(-1) / 2));
  return same.sort((a, b) => b.total - a.total)[0] ?? root;
}

// The frames that match the search, from the widest, and the cost of those within each frame.
function search(root) {
  const subs = new Set(
    state.find ? profile.subs.filter((it) => isFound(it.label)).map((it) => it.sub) : [],
  );
  const frames = root.all.filter((frame) => frame.total && subs.has(frame.sub));
  const within = new Map();
  for (const frame of frames.length ? root.all.toReversed() : []) {
    if (subs.has(frame.sub)) within.set(frame, frame.total);
    if (within.has(frame))
      within.set(frame.parent, (within.get(frame.parent) ?? 0) + within.get(frame));
  }
  return { subs, within, frames: frames.sort((a, b) => b.total - a.total) };
}
