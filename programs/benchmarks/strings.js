// Builds a text report, and then edits it: appending in a loop, joining, splitting, searching and
// turning numbers into text. SIZE is the number of reports, and the checksum mixes their bytes.

"use strict";

// A Lehmer generator whose products fit in 31 bits, so that every engine draws the same numbers.
let seed = 1;

function random(limit) {
  seed = seed * 2043 % 1048573;
  return seed % limit;
}

function mix(hash, value) {
  return (hash * 31 + value) % 1000003;
}

const NEWLINE = "\n";
const SYLLABLES = ["ka", "lo", "mi", "ren", "tu", "sha", "vor", "el", "an", "qui", "dor", "is"];
const ROMAN_VALUES = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
const ROMAN_LETTERS = ["M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"];

function randomWord() {
  let word = "";
  const count = 1 + random(4);
  for (let i = 0; i < count; i++) word += SYLLABLES[random(SYLLABLES.length)];
  return word;
}

function capitalise(word) {
  return String.fromCharCode(word.charCodeAt(0) - 32) + word.slice(1);
}

function padLeft(text, width) {
  while (text.length < width) text = " " + text;
  return text;
}

function roman(number) {
  let text = "";
  for (let i = 0; i < ROMAN_VALUES.length; i++) {
    while (number >= ROMAN_VALUES[i]) {
      text += ROMAN_LETTERS[i];
      number -= ROMAN_VALUES[i];
    }
  }
  return text;
}

function listing(rowCount) {
  const rows = [];
  for (let row = 1; row <= rowCount; row++) {
    const name = capitalise(randomWord()) + " " + capitalise(randomWord());
    const amount = String(random(100000)) + "." + String(10 + random(90));
    const year = roman(1 + random(2999));
    const label = padLeft(String(row), 4);
    rows.push(label + " | " + name + " | " + padLeft(amount, 9) + " | " + year);
  }
  return rows.join(NEWLINE);
}

// A few kilobytes, grown by appending to one string.
function prose(wordCount) {
  let text = randomWord();
  for (let i = 1; i < wordCount; i++) text += " " + randomWord();
  return text;
}

function wrap(text, width) {
  const words = text.split(" ");
  const lines = [];
  let line = words[0];
  for (let i = 1; i < words.length; i++) {
    if (line.length + words[i].length < width) {
      line += " " + words[i];
    } else {
      lines.push(line);
      line = words[i];
    }
  }
  lines.push(line);
  return lines.join(NEWLINE);
}

// Puts tags round each occurrence of a word.
function highlight(text, word) {
  const parts = [];
  let start = 0;
  let at = text.indexOf(word, start);
  while (at >= 0) {
    parts.push(text.slice(start, at));
    parts.push("<b>" + word + "</b>");
    start = at + word.length;
    at = text.indexOf(word, start);
  }
  parts.push(text.slice(start));
  return parts.join("");
}

// Moves each small letter 13 places along the alphabet, one character at a time.
function rot13(text) {
  const characters = [];
  for (let i = 0; i < text.length; i++) {
    let code = text.charCodeAt(i);
    if (code >= 97 && code <= 122) code = 97 + (code - 84) % 26;
    characters.push(String.fromCharCode(code));
  }
  return characters.join("");
}

function run(size) {
  seed = 1;
  let hash = 0;
  for (let page = 0; page < size; page++) {
    const body = wrap(prose(600), 72);
    const report = listing(100) + NEWLINE + highlight(body, "ren") + rot13(wrap(prose(100), 40));
    hash = mix(hash, report.length);
    // Every seventh byte is enough, and keeps the time in building strings.
    for (let i = 0; i < report.length; i += 7) hash = mix(hash, report.charCodeAt(i));
  }
  return hash;
}

// Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
const [rounds = 1, size = 1800] = process.argv.slice(2).map(Number);
let checksum;
for (let round = 0; round < rounds; round++) {
  const start = performance.now();
  checksum = run(size);
  console.error(String((performance.now() - start) / 1000));
}
console.log(String(checksum));
