// A file's source with each line's cost. Under a line go its costly calls, its deopts and any error.

const WORTH_A_NOTE = 0.005; // of the whole run
const CALLEES_NOTED = 3;
const MAP_BANDS = 200;

const tokensOf = remembered((lines) => remembered((file) => tokenLines(file, lines)));

// The costs on each line of a file, where several subs may share a line.
function costsByLine(file) {
  const costs = new Map();
  for (const [line, parts] of Map.groupBy(profile.linesIn(file), (row) => row.line)) {
    const added = (key) => (parts[0][key] === null ? null : sum(parts.map((part) => part[key])));
    const hits = profile.counted ? largest(parts, (part) => part.hits) : null;
    const tiers = parts.map((part) => part.tiers).reduce(addTiers);
    costs.set(line, {
      parts,
      hits,
      tiers,
      ops: added("ops"),
      ticks: added("ticks"),
      allocated: added("allocated"),
    });
  }
  return costs;
}

function sourceRows(file) {
  const costs = costsByLine(file);
  const byLine = (rows) =>
    indexed(
      rows.filter((row) => row.file === file),
      (row) => row.line,
    );
  const least = Math.max(1, WORTH_A_NOTE * costOf(profile.total));
  const calls = byLine(profile.calls.filter((call) => call.caller >= 0 && costOf(call) >= least));
  const deopts = byLine(profile.deopts);
  const errors = byLine(present([profile.run.error]));
  const changes = byLine(comparing() ? comparison.linesIn(file) : []);
  // What the old source had in a sub goes under the sub's first line.
  const gone = comparing() ? comparison.lines.filter((it) => it.gone) : [];
  const removed = byLine(gone.map((old) => ({ old, ...profile.named.get(old.name) })));
  const numbers = new Set([
    ...(profile.sources.get(file) ?? []).map((_, index) => index + 1),
    ...costs.keys(),
  ]);
  const rows = [];
  for (const line of [...numbers].sort((a, b) => a - b)) {
    const change = sum(changes(line).map((it) => it.after - it.before));
    rows.push({ line, change, ...costs.get(line) });
    if (calls(line).length)
      rows.push({ under: line, calls: calls(line).toSorted((a, b) => costOf(b) - costOf(a)) });
    for (const { old } of removed(line)) rows.push({ under: line, old, change: -old.before });
    for (const error of errors(line)) rows.push({ under: line, error });
    for (const deopt of deopts(line)) rows.push({ under: line, deopt });
  }
  return rows;
}

function noteText(row) {
  if (row.error) return [`error: ${row.error.message.replaceAll("\n", " ")}`];
  if (row.old) return [`removed: ${row.old.source || place(row.old)}`];
  if (row.deopt) return [`${plural(row.deopt.count, "deopt")}: ${reasonOf(row.deopt)}`];
  const pieces = row.calls.slice(0, CALLEES_NOTED).flatMap((call, index) => {
    const label = profile.label(call.callee);
    const times = call.calls === null ? "" : ` in ${plural(call.calls, "call")}`;
    return [
      index ? ", " : "→ ",
      { label },
      ` ${percent(costOf(call), costOf(profile.total))}${times}`,
    ];
  });
  const more = row.calls.length - CALLEES_NOTED;
  return more > 0 ? [...pieces, `, and ${more} more`] : pieces;
}

class SourceView {
  constructor(element) {
    this.grid = new Grid(element);
    $("files").onchange = () =>
      go({ sub: "", line: "", file: profile.files[$("files").selectedIndex], detail: "source" });
    $("map").onclick = (event) => {
      const share = (event.clientY - $("map").getBoundingClientRect().top) / $("map").clientHeight;
      element.scrollTop = share * element.scrollHeight - element.clientHeight / 2;
    };
    onResize(element, () => this.room !== this.roomNow() && this.update(new Set()));
    watch("sub file line weight detail pane", (set) => this.update(set));
  }

  // Code comes first, so a narrow pane has fewer figures.
  roomNow = () => [480, 900].filter((width) => this.grid.element.clientWidth >= width).length;

  update(set) {
    if (state.detail !== "source") return;
    const { file } = (this.selected = selection());
    const wanted = [profile, file, state.weight, (this.room = this.roomNow())];
    if (set.has("thread") || !this.drawn)
      fill(
        $("files"),
        profile.files.map((it) => el("option", { title: it }, baseName(it))),
      );
    if (!this.drawn?.every((it, index) => it === wanted[index])) this.draw(file);
    this.drawn = wanted;
    this.reveal();
  }

  reveal() {
    const { sub, file, line } = this.selected;
    const indexOf = (number) => this.grid.rows.findIndex((row) => row.line === number);
    const [index, inView] = [indexOf(line), this.grid.rowsInView];
    // The sub's first line is shown too, if there is room.
    const start = sub?.file === file ? index - indexOf(sub.line) + 1 : 0;
    this.grid.reveal(
      index,
      start > 0 && start < inView * 0.7 ? Math.max(start, 2) : Math.floor(inView / 3),
    );
  }

  draw(file) {
    const rows = sourceRows(file);
    const costed = rows.filter((row) => row.parts);
    const heatOf = (row) => (comparing() ? row.change : row.parts && costOf(row)) || 0;
    const hottest = largest(rows, (row) => Math.abs(heatOf(row)));
    // The square root keeps warm lines visible beside one that takes nearly everything.
    const heat = (row) => ({
      color: !comparing() ? "heat" : heatOf(row) > 0 ? "worse" : "better",
      strength: hottest && Math.sqrt(Math.abs(heatOf(row)) / hottest),
    });
    const ofLines = (column) =>
      column && {
        ...column,
        value: null,
        cell: (row) =>
          row.parts && (column.value?.(row) !== 0 || column.title === "Hits") && column.cell(row),
      };
    const share = (row) => costOf(row) > 0 && percent(costOf(row), costOf(profile.total));
    const change =
      comparing() && changeColumn("Change", rows, (row) => row.change ?? 0, comparison.show);
    const figures = [
      (this.room > 0 || !comparing()) && { title: "%", width: 5, cell: share },
      this.room > Number(comparing()) && ownColumn(costed, state.weight),
      this.room > 1 && ownColumn(costed, otherWeight()),
      this.room > 0 && countColumn("Hits", costed, "hits"),
      this.room > 1 && [
        profile.counted && sizeColumn("Allocated", (row) => row.allocated),
        tierColumn(),
      ],
    ];
    const number = {
      title: "Line",
      width: String(largest(rows, (row) => row.line ?? 0)).length,
      cell: (row) => row.line || "",
      className: "number",
    };
    const columns = [
      change,
      present(figures).map(ofLines),
      number,
      this.codeColumn(file, rows, heat),
    ];
    this.grid.set({
      columns,
      rows,
      target: (row) => this.target(file, row),
      marks: (row) => this.marks(row),
    });
    this.drawMap(rows, heat);
    $("files").selectedIndex = profile.files.indexOf(file);
    $("files").title = file;
    $("files").hidden = profile.files.every((it) => it === file || it === page.host_file);
  }

  codeColumn(file, rows, heat) {
    const lines = profile.sources.get(file);
    const tokens = lines ? tokensOf(lines)(file) : [];
    const indent = (row) => lines?.[row.under - 1]?.match(/^\s*/)[0] ?? "";
    const named = ({ label }) => (profile.named.has(label) ? link(toSub(label), {}, label) : label);
    const cell = (row) => {
      if (row.under === undefined) {
        return el(
          "code",
          {},
          (tokens[row.line - 1] ?? []).map(([text, kind]) =>
            kind ? el("span", { className: kind }, text) : text,
          ),
        );
      }
      const pieces = noteText(row).map((piece) => (piece.label ? named(piece) : piece));
      return [
        indent(row),
        el(
          "span",
          { className: `remark ${["deopt", "error", "old"].find((kind) => row[kind]) ?? ""}` },
          pieces,
        ),
      ];
    };
    const length = (row) => {
      const text =
        row.under === undefined
          ? (lines?.[row.line - 1] ?? "")
          : indent(row) +
            noteText(row)
              .map((it) => it.label ?? it)
              .join("");
      return text.replace(/\t/g, "    ").replace(/[\u1100-\uffff]/g, "  ").length;
    };
    const style = (row) =>
      `--color:var(--${heat(row).color});--strength:${36 * heat(row).strength}%`;
    const title = lines
      ? ""
      : file === page.host_file
        ? "This is host code"
        : "The source of this file is not in the dump";
    return {
      title,
      cell,
      style,
      width: largest(rows, length) + 2,
      words: true,
      grow: true,
      className: "code",
    };
  }

  target(file, row) {
    if (row.calls) return toSub(profile.label(row.calls[0].callee));
    const label = row.parts ? ownLabel(heaviest(row.parts)) : (this.selected.sub?.label ?? "");
    return toLine(label, { file, line: row.line ?? row.under });
  }

  // Only counts can show that a line never ran. One without samples may have.
  marks(row) {
    return present([
      row.line === this.selected.line && "marked",
      row.parts?.some((part) => part.sub === this.selected.sub?.sub) && "mine",
      row.hits === 0 && "unrun",
    ]).join(" ");
  }

  // A strip beside the scroll bar, which shows where the file's heat and deopts are.
  drawMap(rows, heat) {
    const notable = rows.map((row, index) => ({
      index,
      ...(row.deopt ? { color: "warn", strength: 1 } : heat(row)),
    }));
    const bands = Map.groupBy(
      notable.filter((it) => it.strength > 0.1),
      (it) => Math.floor((MAP_BANDS * it.index) / Math.max(rows.length, this.grid.rowsInView)),
    );
    fill(
      $("map"),
      [...bands].map(([band, marks]) => {
        const { color, strength } = marks.reduce((a, b) => (b.strength > a.strength ? b : a));
        return swatch(color, `top:${(100 * band) / MAP_BANDS}%;opacity:${strength}`);
      }),
    );
  }
}
