// The largest singular value of a matrix, by the power method: a small function called from
// nested loops over lists of doubles. The matrix is SIZE by SIZE and is never stored.

"use strict";

function entry(i, j) {
  const diagonal = i + j;
  return 1 / (diagonal * (diagonal + 1) * 0.5 + i + 1);
}

function multiply(vector, result, n) {
  for (let i = 0; i < n; i++) {
    let sum = 0;
    for (let j = 0; j < n; j++) sum += entry(i, j) * vector[j];
    result[i] = sum;
  }
}

function multiplyTransposed(vector, result, n) {
  for (let i = 0; i < n; i++) {
    let sum = 0;
    for (let j = 0; j < n; j++) sum += entry(j, i) * vector[j];
    result[i] = sum;
  }
}

function dot(a, b, n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

function run(size) {
  const u = new Array(size).fill(1);
  const v = new Array(size).fill(0);
  const scratch = new Array(size).fill(0);
  for (let step = 0; step < 10; step++) {
    multiply(u, scratch, size);
    multiplyTransposed(scratch, v, size);
    multiply(v, scratch, size);
    multiplyTransposed(scratch, u, size);
  }
  const norm = Math.sqrt(dot(u, v, size) / dot(v, v, size));
  return norm.toFixed(9);
}

// Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
const [rounds = 1, size = 2500] = process.argv.slice(2).map(Number);
let checksum;
for (let round = 0; round < rounds; round++) {
  const start = performance.now();
  checksum = run(size);
  console.error(String((performance.now() - start) / 1000));
}
console.log(String(checksum));
