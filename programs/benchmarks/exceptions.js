// Exceptions as programs use them: rejecting bad orders from a few calls down, cleaning up and
// throwing again, and leaving a deep search. Most `try` blocks end without a throw. SIZE is the
// number of batches, and the checksum mixes what succeeded with what failed.
// What is thrown is no `Error`, so that Node, like the others, records no stack trace.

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

const BAD_QUANTITY = 1;
const OUT_OF_STOCK = 2;
const OVER_LIMIT = 3;

class Failure {
  constructor(code, detail) {
    this.code = code;
    this.detail = detail;
  }
}

class Shop {
  constructor(productCount) {
    this.stock = new Array(productCount).fill(100);
    this.takings = 0;
  }

  reserve(product, quantity) {
    if (quantity === 0) throw new Failure(BAD_QUANTITY, product);
    if (quantity > this.stock[product]) throw new Failure(OUT_OF_STOCK, product);
    this.stock[product] -= quantity;
  }

  restock(product) {
    this.stock[product] += 100;
  }

  charge(amount) {
    if (amount > 600) throw new Failure(OVER_LIMIT, amount);
    this.takings += amount;
  }

  // If the charge fails, the goods go back on the shelf and the caller hears of it.
  sell(product, quantity, price) {
    this.reserve(product, quantity);
    try {
      this.charge(quantity * price);
    } catch (failure) {
      this.stock[product] += quantity;
      throw failure;
    }
  }
}

function trade(orderCount, hash) {
  const shop = new Shop(16);
  for (let i = 0; i < orderCount; i++) {
    const product = random(16);
    const quantity = random(20);
    const price = 1 + random(50);
    try {
      shop.sell(product, quantity, price);
    } catch (failure) {
      if (failure.code === OUT_OF_STOCK) shop.restock(failure.detail);
      hash = mix(hash, failure.code);
    }
  }
  return mix(hash, shop.takings);
}

// Follows Collatz's sequence by recursion, and throws the first value above a ceiling.
function climb(n, ceiling) {
  if (n > ceiling) throw n;
  if (n === 1) return 0;
  if (n % 2 === 0) return 1 + climb(Math.floor(n / 2), ceiling);
  return 1 + climb(3 * n + 1, ceiling);
}

function search(count, hash) {
  for (let i = 0; i < count; i++) {
    const start = 1 + random(1000);
    try {
      hash = mix(hash, climb(start, 4000));
    } catch (peak) {
      hash = mix(hash, 20000 - peak);
    }
  }
  return hash;
}

function run(size) {
  seed = 1;
  let hash = 0;
  for (let batch = 0; batch < size; batch++) hash = search(50, trade(1000, hash));
  return hash;
}

// Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
const [rounds = 1, size = 800] = process.argv.slice(2).map(Number);
let checksum;
for (let round = 0; round < rounds; round++) {
  const start = performance.now();
  checksum = run(size);
  console.error(String((performance.now() - start) / 1000));
}
console.log(String(checksum));
