// Maps with string keys, as a text indexer and a cache use them: lookups that hit and miss, keys
// made on the spot, growth, removal and iteration. SIZE is the number of texts of 10,000 words.
// No result depends on the order of a map's keys.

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

function makeVocabulary(count) {
  const words = [];
  for (let i = 0; i < count; i++) {
    let word = "";
    const length = 3 + random(7);
    for (let j = 0; j < length; j++) word += String.fromCharCode(97 + random(26));
    words.push(word);
  }
  return words;
}

// As in real text, a few words are common and most are rare.
function makeText(vocabulary, count) {
  const text = [];
  for (let i = 0; i < count; i++) {
    const rank = random(1 + random(1 + random(vocabulary.length)));
    text.push(vocabulary[rank]);
  }
  return text;
}

function tally(counts, key) {
  counts.set(key, (counts.get(key) ?? 0) + 1);
}

function summarise(counts) {
  let total = 0;
  for (const [name, count] of counts) total += name.length + count * count;
  return total;
}

function countWords(text) {
  const counts = new Map();
  for (let i = 0; i < text.length; i++) tally(counts, text[i]);
  return summarise(counts);
}

// Here every key is a new string, which has to be hashed.
function countPairs(text) {
  const counts = new Map();
  for (let i = 1; i < text.length; i++) tally(counts, text[i - 1] + " " + text[i]);
  return summarise(counts);
}

// Many small maps: for each word, the words that follow it. Gives the number of different pairs.
function countFollowers(text) {
  const index = new Map();
  let different = 0;
  for (let i = 1; i < text.length; i++) {
    let followers = index.get(text[i - 1]);
    if (followers === undefined) {
      followers = new Map();
      index.set(text[i - 1], followers);
    }
    if (!followers.has(text[i])) different++;
    followers.set(text[i], i);
  }
  return different;
}

// A cache that drops its oldest key to make room for a new one.
function countHits(text, capacity) {
  const cache = new Map();
  const ring = new Array(capacity).fill("");
  let oldest = 0;
  let hits = 0;
  for (let i = 0; i < text.length; i++) {
    const word = text[i];
    if (cache.has(word)) {
      hits++;
    } else {
      cache.delete(ring[oldest]);
      cache.set(word, i);
      ring[oldest] = word;
      oldest = (oldest + 1) % capacity;
    }
  }
  return hits;
}

function run(size) {
  seed = 1;
  const vocabulary = makeVocabulary(5000);
  const totals = new Map();
  let hash = 0;
  for (let n = 0; n < size; n++) {
    const text = makeText(vocabulary, 10000);
    hash = mix(hash, countWords(text));
    hash = mix(hash, countPairs(text));
    hash = mix(hash, countFollowers(text));
    hash = mix(hash, countHits(text, 300));
    for (let i = 0; i < text.length; i++) tally(totals, text[i]);
  }
  return mix(hash, summarise(totals));
}

// Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
const [rounds = 1, size = 70] = process.argv.slice(2).map(Number);
let checksum;
for (let round = 0; round < rounds; round++) {
  const start = performance.now();
  checksum = run(size);
  console.error(String((performance.now() - start) / 1000));
}
console.log(String(checksum));
