// A recursive-descent JSON parser: scanning bytes, slicing strings, and making maps and lists.
// It parses a generated document of about 60 KB SIZE times, and the checksum weighs the results.
// Of the escapes, it leaves out only \u.

"use strict";

const TAB = 9;
const NEWLINE = 10;
const RETURN = 13;
const SPACE = 32;
const QUOTE = 34;
const PLUS = 43;
const COMMA = 44;
const MINUS = 45;
const DOT = 46;
const ZERO = 48;
const NINE = 57;
const COLON = 58;
const UPPER_E = 69;
const OPEN_BRACKET = 91;
const BACKSLASH = 92;
const CLOSE_BRACKET = 93;
const LOWER_E = 101;
const LOWER_F = 102;
const LOWER_N = 110;
const LOWER_T = 116;
const OPEN_BRACE = 123;
const CLOSE_BRACE = 125;
const END = -1;

const ESCAPES = new Map([
  ['"', '"'], ["\\", "\\"], ["/", "/"],
  ["b", "\b"], ["f", "\f"], ["n", "\n"], ["r", "\r"], ["t", "\t"],
]);

class Parser {
  constructor(text) {
    this.text = text;
    this.position = 0;
    this.current = text.charCodeAt(0);
  }

  fail(message) {
    throw message + " at byte " + String(this.position);
  }

  advance() {
    this.position++;
    if (this.position < this.text.length) {
      this.current = this.text.charCodeAt(this.position);
    } else {
      this.current = END;
    }
  }

  accept(code) {
    if (this.current !== code) return false;
    this.advance();
    return true;
  }

  expect(code) {
    if (!this.accept(code)) this.fail("Expected " + String.fromCharCode(code));
  }

  skipSpace() {
    let code = this.current;
    while (code === SPACE || code === NEWLINE || code === TAB || code === RETURN) {
      this.advance();
      code = this.current;
    }
  }

  document() {
    const value = this.value();
    if (this.current !== END) this.fail("Expected the end");
    return value;
  }

  // A value, with the space on either side of it.
  value() {
    this.skipSpace();
    const value = this.bareValue();
    this.skipSpace();
    return value;
  }

  bareValue() {
    const code = this.current;
    if (code === QUOTE) return this.string();
    if (code === OPEN_BRACE) return this.object();
    if (code === OPEN_BRACKET) return this.array();
    if (code === LOWER_T) return this.word("true", true);
    if (code === LOWER_F) return this.word("false", false);
    if (code === LOWER_N) return this.word("null", null);
    return this.number();
  }

  word(spelling, value) {
    for (let i = 0; i < spelling.length; i++) this.expect(spelling.charCodeAt(i));
    return value;
  }

  digits() {
    if (this.current < ZERO || this.current > NINE) this.fail("Expected a digit");
    while (this.current >= ZERO && this.current <= NINE) this.advance();
  }

  number() {
    const start = this.position;
    this.accept(MINUS);
    if (!this.accept(ZERO)) this.digits();
    if (this.accept(DOT)) this.digits();
    if (this.accept(LOWER_E) || this.accept(UPPER_E)) {
      if (!this.accept(MINUS)) this.accept(PLUS);
      this.digits();
    }
    return Number(this.text.slice(start, this.position));
  }

  // The characters up to the next quote or escape.
  plainRun() {
    const start = this.position;
    while (this.current !== QUOTE && this.current !== BACKSLASH) {
      if (this.current < SPACE) this.fail("Unfinished string");
      this.advance();
    }
    return this.text.slice(start, this.position);
  }

  string() {
    this.expect(QUOTE);
    let result = this.plainRun();
    while (this.accept(BACKSLASH)) {
      if (this.current === END) this.fail("Unfinished string");
      const escaped = ESCAPES.get(String.fromCharCode(this.current));
      if (escaped === undefined) this.fail("Unknown escape");
      this.advance();
      result += escaped + this.plainRun();
    }
    this.advance();
    return result;
  }

  array() {
    const items = [];
    this.advance();
    this.skipSpace();
    if (this.accept(CLOSE_BRACKET)) return items;
    items.push(this.value());
    while (this.accept(COMMA)) items.push(this.value());
    this.expect(CLOSE_BRACKET);
    return items;
  }

  member(members) {
    this.skipSpace();
    const key = this.string();
    this.skipSpace();
    this.expect(COLON);
    members.set(key, this.value());
  }

  object() {
    const members = new Map();
    this.advance();
    this.skipSpace();
    if (this.accept(CLOSE_BRACE)) return members;
    this.member(members);
    while (this.accept(COMMA)) this.member(members);
    this.expect(CLOSE_BRACE);
    return members;
  }
}

// A Lehmer generator whose products fit in 31 bits, so that every engine draws the same numbers.
let seed = 1;

function random(limit) {
  seed = seed * 2043 % 1048573;
  return seed % limit;
}

const WORDS = ["amber", "birch", "cobalt", "dune", "ember", "fjord", "granite", "heather"];

function quoted(text) {
  return String.fromCharCode(QUOTE) + text + String.fromCharCode(QUOTE);
}

function field(name, value) {
  return quoted(name) + ": " + value;
}

function randomWord() {
  return WORDS[random(WORDS.length)];
}

function randomPrice() {
  return String(random(500)) + "." + String(random(4) * 25);
}

function randomOrder(id) {
  const lines = [];
  const lineCount = random(5);
  for (let i = 0; i < lineCount; i++) {
    const item = field("item", quoted(randomWord()));
    const price = field("price", randomPrice());
    const change = field("change", String(random(19) - 9));
    lines.push("{" + item + ", " + price + ", " + change + "}");
  }
  const note = randomWord() + "\\n" + randomWord() + "\\t(fragile)";
  const position = randomPrice() + ", " + String(random(90)) + "e2";
  const fields = [field("id", String(id))];
  fields.push(field("customer", quoted(randomWord() + " " + randomWord())));
  fields.push(field("note", quoted(note)));
  fields.push(field("paid", String(random(2) === 0)));
  fields.push(field("coupon", "null"));
  fields.push(field("position", "[" + position + "]"));
  fields.push(field("lines", "[" + lines.join(", ") + "]"));
  return "{" + fields.join("," + String.fromCharCode(NEWLINE) + "  ") + "}";
}

// A total that depends on every part of a value, but not on the order of an object's members.
function weigh(value) {
  if (value === null) return 1;
  if (value === false) return 2;
  if (value === true) return 3;
  if (typeof value === "number") return Math.floor(value * 4);
  if (typeof value === "string") return value.length;
  let total = 0;
  if (Array.isArray(value)) {
    for (const item of value) total += weigh(item);
  } else {
    for (const [name, member] of value) total += name.length + weigh(member);
  }
  return total;
}

function run(size) {
  seed = 1;
  const orders = [];
  for (let id = 1; id <= 230; id++) orders.push(randomOrder(id));
  const text = "[" + orders.join("," + String.fromCharCode(NEWLINE)) + "]";
  let total = 0;
  for (let i = 0; i < size; i++) total += weigh(new Parser(text).document());
  return String(text.length) + " " + String(total);
}

// Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
const [rounds = 1, size = 400] = process.argv.slice(2).map(Number);
let checksum;
for (let round = 0; round < rounds; round++) {
  const start = performance.now();
  checksum = run(size);
  console.error(String((performance.now() - start) / 1000));
}
console.log(String(checksum));
