// Just enough colour to read source by. A language that isn't listed is shown plain.

const grammar = (comment, string, words) =>
  new RegExp(
    `(?<comment>${comment.source})|(?<string>${string.source})|` +
      `(?<keyword>\\b(?:${words.replaceAll(" ", "|")})\\b)`,
    "g",
  );

const SYNTAX = {
  lox: grammar(
    /\/\/.*/,
    /\be"(?:[^"\\]|\\[^])*"|"[^"]*"/,
    "and class else false for fun if nil or print return super this true var while " +
      "try catch finally throw break continue",
  ),
  som: grammar(/"[^"]*"/, /'(?:[^'\\]|\\[^])*'/, "self super nil true false primitive"),
};

// For each line, its pieces: some text, and the kind of token that it is, if any.
function tokenLines(file, lines) {
  const text = lines.join("\n");
  const extension = file.slice(file.lastIndexOf(".") + 1);
  const pieces = [[]];
  let done = 0;

  function addUpTo(end, kind) {
    for (const [index, part] of text.slice(done, end).split("\n").entries()) {
      if (index) pieces.push([]);
      if (part) pieces.at(-1).push([part, kind]);
    }
    done = end;
  }

  for (const match of Object.hasOwn(SYNTAX, extension) ? text.matchAll(SYNTAX[extension]) : []) {
    addUpTo(match.index);
    addUpTo(
      match.index + match[0].length,
      Object.keys(match.groups).find((kind) => match.groups[kind]),
    );
  }
  addUpTo(text.length);
  return pieces;
}
