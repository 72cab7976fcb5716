// Four sorts: quicksort and heapsort on numbers, merge sort on records with a comparison function,
// and the language's own sort on strings and records. SIZE is the number of times that each runs
// on fresh data, and the checksum mixes the results in order.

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

function swap(items, i, j) {
  const item = items[i];
  items[i] = items[j];
  items[j] = item;
}

// In this and the other sorts, a range includes both of its ends.
function insertionSort(items, low, high) {
  for (let i = low + 1; i <= high; i++) {
    const item = items[i];
    let j = i;
    while (j > low && item < items[j - 1]) {
      items[j] = items[j - 1];
      j--;
    }
    items[j] = item;
  }
}

function quicksort(items, low, high) {
  while (high - low > 12) {
    const pivot = items[Math.floor((low + high) / 2)];
    let i = low;
    let j = high;
    while (i <= j) {
      while (items[i] < pivot) i++;
      while (pivot < items[j]) j--;
      if (i <= j) {
        swap(items, i, j);
        i++;
        j--;
      }
    }
    quicksort(items, low, j);
    low = i;
  }
  insertionSort(items, low, high);
}

function siftDown(items, parent, last) {
  let child = 2 * parent + 1;
  while (child <= last) {
    if (child < last && items[child] < items[child + 1]) child++;
    if (items[child] <= items[parent]) return;
    swap(items, parent, child);
    parent = child;
    child = 2 * parent + 1;
  }
}

function heapsort(items) {
  const last = items.length - 1;
  for (let i = Math.floor(last / 2); i >= 0; i--) siftDown(items, i, last);
  for (let i = last; i >= 1; i--) {
    swap(items, 0, i);
    siftDown(items, 0, i - 1);
  }
}

function mergeSort(items, scratch, low, high, less) {
  if (low >= high) return;
  const middle = Math.floor((low + high) / 2);
  mergeSort(items, scratch, low, middle, less);
  mergeSort(items, scratch, middle + 1, high, less);
  for (let i = low; i <= middle; i++) scratch[i] = items[i];
  let left = low;
  let right = middle + 1;
  let out = low;
  while (left <= middle) {
    if (right <= high && less(items[right], scratch[left])) {
      items[out] = items[right];
      right++;
    } else {
      items[out] = scratch[left];
      left++;
    }
    out++;
  }
}

class Player {
  constructor(id, score, age) {
    this.id = id;
    this.score = score;
    this.age = age;
  }
}

function byScore(a, b) {
  return a.score > b.score;
}

// No two players tie, so that stable and unstable sorts agree.
function byAge(a, b) {
  return a.age - b.age || a.id - b.id;
}

function randomNumbers(count) {
  const numbers = [];
  for (let i = 0; i < count; i++) numbers.push(random(1000000));
  return numbers;
}

function sortNumbers(count, hash) {
  let numbers = randomNumbers(count);
  quicksort(numbers, 0, count - 1);
  for (let i = 0; i < count; i++) hash = mix(hash, numbers[i]);
  numbers = randomNumbers(count);
  heapsort(numbers);
  for (let i = 0; i < count; i++) hash = mix(hash, numbers[i]);
  return hash;
}

function sortPlayers(count, hash) {
  const players = [];
  for (let id = 1; id <= count; id++) {
    players.push(new Player(id, random(1000), 18 + random(60)));
  }
  mergeSort(players, new Array(count).fill(null), 0, count - 1, byScore);
  for (let i = 0; i < count; i++) hash = mix(hash, players[i].id);
  players.sort(byAge);
  for (let i = 0; i < count; i++) hash = mix(hash, players[i].id);
  return hash;
}

function sortNames(count, hash) {
  const names = [];
  for (let i = 0; i < count; i++) names.push("user" + String(random(1000000)));
  names.sort();
  for (let i = 0; i < count; i++) hash = mix(hash, names[i].charCodeAt(names[i].length - 1));
  return hash;
}

function run(size) {
  seed = 1;
  let hash = 0;
  for (let i = 0; i < size; i++) {
    hash = sortNumbers(10000, hash);
    hash = sortPlayers(4000, hash);
    hash = sortNames(2000, hash);
  }
  return hash;
}

// Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
const [rounds = 1, size = 100] = process.argv.slice(2).map(Number);
let checksum;
for (let round = 0; round < rounds; round++) {
  const start = performance.now();
  checksum = run(size);
  console.error(String((performance.now() - start) / 1000));
}
console.log(String(checksum));
