// Just enough colour to read source by. A language that isn't listed is shown plain.

const SYNTAX = {
  lox: /(?<comment>\/\/.*)|(?<string>"[^"]*")|(?<keyword>\b(?:and|class|else|false|for|fun|if|nil|or|print|return|super|this|true|var|while|try|catch|throw|break|continue)\b)/g,
  som: /(?<comment>"[^"]*")|(?<string>'(?:[^'\\]|\\.)*')|(?<keyword>\b(?:self|super|nil|true|false|primitive)\b|\^)/gs,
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
