// Builds and drops many trees while a large one stays alive: allocation and collection.
// SIZE is the depth of the large tree, and the checksum counts every node that was made.

"use strict";

class Tree {
  constructor(left, right) {
    this.left = left;
    this.right = right;
  }
}

function build(depth) {
  if (depth === 0) return new Tree(null, null);
  return new Tree(build(depth - 1), build(depth - 1));
}

function count(tree) {
  if (tree.left === null) return 1;
  return 1 + count(tree.left) + count(tree.right);
}

function run(size) {
  let nodes = count(build(size + 1));
  const longLived = build(size);

  // Each depth makes about as many nodes: trees four times as large, and a quarter as many.
  let trees = 1;
  for (let i = 0; i < size; i++) trees *= 2;
  for (let depth = 4; depth <= size; depth += 2) {
    for (let i = 0; i < trees; i++) nodes += count(build(depth));
    trees /= 4;
  }
  return nodes + count(longLived);
}

// Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
const [rounds = 1, size = 18] = process.argv.slice(2).map(Number);
let checksum;
for (let round = 0; round < rounds; round++) {
  const start = performance.now();
  checksum = run(size);
  console.error(String((performance.now() - start) / 1000));
}
console.log(String(checksum));
