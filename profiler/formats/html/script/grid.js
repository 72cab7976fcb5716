// A table that draws only the rows in view, so that its size doesn't matter, and is one tab stop.
//
// A column has a `title`, a `width` in characters, and a `cell` for a row. One with a `value` can
// be sorted by it. One of `words` is aligned left, and one that can `grow` takes the spare room.

const ROW = 22; // pixels
const SPARE_ROWS = 8;
const collator = new Intl.Collator("en", { numeric: true });

class Grid {
  // `sortKey` is where the state has its order: a column's title, after "-" if reversed.
  constructor(element, sortKey) {
    Object.assign(this, { element, sortKey, rows: [], columns: [], cursor: 0, drawn: new Map() });
    this.head = el("div", { className: "row head", role: "row" });
    this.body = el("div", { className: "body", role: "rowgroup" });
    this.empty = el("p", { className: "note empty" });
    Object.assign(element, { className: "grid", role: "grid", tabIndex: 0 });
    element.append(this.head, this.body, this.empty);
    element.onscroll = () => this.paint();
    onResize(element, () => this.paint());
    const by = (rows) => () => this.moveTo(this.cursor + rows());
    onKeys(element, {
      ArrowDown: by(() => 1),
      ArrowUp: by(() => -1),
      PageDown: by(() => this.rowsInView - 1),
      PageUp: by(() => 1 - this.rowsInView),
      Home: by(() => -Infinity),
      End: by(() => Infinity),
      Enter: () => this.follow(this.cursor),
    });
  }

  get rowsInView() {
    return Math.max(1, Math.floor(this.element.clientHeight / ROW) - 1);
  }

  // `target` gives the changes of state that a row leads to, and `marks` its classes.
  set({ columns, rows, order, empty = "", target, marks = () => "" }) {
    Object.assign(this, { columns: present(columns), target, marks });
    this.rows = this.sortKey ? this.sorted(rows, order) : rows;
    const width = (it) =>
      `calc(${Math.max(it.width, it.title.length + (it.value ? 2.5 : 0))}ch + var(--gap))`;
    const track = (it) => (it.grow ? `minmax(${width(it)}, 1fr)` : width(it));
    this.element.style.setProperty("--columns", this.columns.map(track).join(" "));
    this.element.style.setProperty("--least", `calc(${this.columns.map(width).join(" + ")})`);
    this.element.ariaRowCount = this.rows.length + 1;
    this.body.style.height = `${this.rows.length * ROW}px`;
    this.empty.textContent = this.rows.length ? "" : empty;
    this.cursor = clamp(this.cursor, 0, this.rows.length - 1);
    this.drawHead();
    this.drawn.clear();
    fill(this.body);
    this.paint();
  }

  // Figures go from the largest, and words from A. What was not measured comes last either way.
  sorted(rows, usual) {
    const titled = (title) => this.columns.find((it) => it.value && it.title === title);
    const asked = titled(state[this.sortKey].replace(/^-/, ""));
    const column = (this.sortedBy = asked ?? titled(usual));
    this.reversed = Boolean(asked) && state[this.sortKey].startsWith("-");
    this.ascending = Boolean(column.words || column.ascends) !== this.reversed;
    const compare = column.words ? collator.compare : (a, b) => a - b;
    const [known, unknown] = [[], []];
    for (const row of rows)
      (column.value(row) === null ? unknown : known).push([column.value(row), row]);
    known.sort(([a], [b]) => (this.ascending ? compare(a, b) : compare(b, a)));
    return [...known, ...unknown].map(([, row]) => row);
  }

  drawHead() {
    const focused = this.head.contains(document.activeElement);
    const cells = this.columns.map((it) => {
      const sorted = it === this.sortedBy;
      const onclick = () =>
        go({ [this.sortKey]: (sorted && !this.reversed ? "-" : "") + it.title });
      const ariaSort = !sorted ? null : this.ascending ? "ascending" : "descending";
      const title = this.sortKey && it.value ? el("button", { onclick }, it.title) : it.title;
      return el(
        "div",
        { role: "columnheader", className: classOf(it), ariaSort, title: it.hint ?? "" },
        title,
      );
    });
    fill(this.head, cells);
    const current = this.head.querySelector("[aria-sort] button");
    rove([...this.head.querySelectorAll("button")], current);
    if (focused) current.focus({ preventScroll: true });
  }

  // Shows the first rows, and the column that ordered them.
  rewind() {
    const { element } = this;
    const sorted = this.head.querySelector("[aria-sort]");
    const end = sorted ? sorted.offsetLeft + sorted.offsetWidth : 0;
    const first = this.head.firstChild.offsetWidth;
    const hidden =
      sorted &&
      (end > element.scrollLeft + element.clientWidth ||
        sorted.offsetLeft < element.scrollLeft + first);
    if (hidden) element.scrollLeft = end - element.clientWidth;
    this.cursor = element.scrollTop = 0;
    this.paint();
  }

  paint() {
    const top = Math.floor(this.element.scrollTop / ROW);
    const first = Math.max(0, top - SPARE_ROWS);
    const end = Math.min(this.rows.length, top + this.rowsInView + SPARE_ROWS);
    for (const [index, row] of this.drawn) {
      if (index < first || index >= end) this.drawn.delete(index) && row.remove();
    }
    let previous = null; // the rows stay in order, for selecting text and for screen readers
    for (let index = first; index < end; index++) {
      if (!this.drawn.has(index)) {
        this.drawn.set(index, this.draw(index));
        this.body.insertBefore(
          this.drawn.get(index),
          previous ? previous.nextSibling : this.body.firstChild,
        );
      }
      previous = this.drawn.get(index);
      const cursor = index === this.cursor ? "cursor" : "";
      previous.className = `row ${this.marks(this.rows[index])} ${cursor}`;
    }
    this.element.ariaActiveDescendantElement = this.drawn.get(this.cursor) ?? null;
  }

  draw(index) {
    const row = this.rows[index];
    const cell = (it) =>
      el(
        "div",
        { role: "gridcell", className: classOf(it), style: it.style?.(row) ?? "" },
        it.cell(row),
      );
    const onclick = () => getSelection().isCollapsed && this.follow(index);
    const onpointerdown = () => (this.cursor = index);
    const properties = {
      role: "row",
      ariaRowIndex: index + 2,
      style: `top:${index * ROW}px`,
      onclick,
      onpointerdown,
    };
    return el("div", properties, this.columns.map(cell));
  }

  follow(index) {
    this.cursor = index;
    const changes = index < this.rows.length && this.target(this.rows[index]);
    if (changes) go(changes);
  }

  moveTo(index) {
    this.cursor = clamp(index, 0, this.rows.length - 1);
    const lowest = (this.cursor + 1 - this.rowsInView) * ROW;
    this.element.scrollTop = clamp(this.element.scrollTop, lowest, this.cursor * ROW);
    this.paint();
  }

  // Brings a row into view if it is not, with `context` rows above it.
  reveal(index, context) {
    const top = this.element.scrollTop / ROW;
    if (index < top || index >= top + this.rowsInView) {
      this.element.scrollTo(0, (index - Math.min(context, this.rowsInView - 1)) * ROW);
    }
    this.moveTo(index);
  }
}

const classOf = (column) => `${column.words ? "words" : ""} ${column.className ?? ""}`;
