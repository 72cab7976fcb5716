// Pancake flipping over every permutation of SIZE items: short loops that index small lists.
// The checksum is the alternating sum of the flip counts, and then the largest of them.

"use strict";

// Reverses the stack down to the place that its top item names, until that place is the top.
function countFlips(order, stack, n) {
  for (let i = 0; i < n; i++) stack[i] = order[i];
  let flips = 0;
  let top = stack[0];
  while (top !== 0) {
    let low = 0;
    let high = top;
    while (low < high) {
      const item = stack[low];
      stack[low] = stack[high];
      stack[high] = item;
      low++;
      high--;
    }
    flips++;
    top = stack[0];
  }
  return flips;
}

// Steps to the next permutation, or gives false after the last. Like the wheels of an odometer,
// turns[i] counts the rotations of the items up to i, and a full turn carries into the next.
function permute(order, turns, n) {
  for (let i = 1; i < n; i++) {
    const first = order[0];
    for (let j = 0; j < i; j++) order[j] = order[j + 1];
    order[i] = first;
    if (turns[i] < i) {
      turns[i] += 1;
      return true;
    }
    turns[i] = 0;
  }
  return false;
}

function run(size) {
  const order = [];
  for (let i = 0; i < size; i++) order.push(i);
  const stack = new Array(size).fill(0);
  const turns = new Array(size).fill(0);
  let sum = 0;
  let most = 0;
  let sign = 1;
  let more = true;
  while (more) {
    const flips = countFlips(order, stack, size);
    if (flips > most) most = flips;
    sum += sign * flips;
    sign = -sign;
    more = permute(order, turns, size);
  }
  return String(sum) + " " + String(most);
}

// Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
const [rounds = 1, size = 10] = process.argv.slice(2).map(Number);
let checksum;
for (let round = 0; round < rounds; round++) {
  const start = performance.now();
  checksum = run(size);
  console.error(String((performance.now() - start) / 1000));
}
console.log(String(checksum));
