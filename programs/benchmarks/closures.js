// Functional style: lazy streams, composed functions, objects made of closures and continuations.
// It makes and calls many closures, some of which change the variables that they capture.
// SIZE is the number of times that each of the four runs, and the checksum mixes their results.

"use strict";

function mix(hash, value) {
  return (hash * 31 + value) % 1000003;
}

// A stream is a function that gives its next item, or null at the end.
function range(low, high) {
  function nextItem() {
    if (low >= high) return null;
    low++;
    return low - 1;
  }
  return nextItem;
}

function mapped(stream, transform) {
  function nextItem() {
    const item = stream();
    if (item === null) return null;
    return transform(item);
  }
  return nextItem;
}

function filtered(stream, keep) {
  function nextItem() {
    let item = stream();
    while (item !== null && !keep(item)) item = stream();
    return item;
  }
  return nextItem;
}

function fold(stream, total, combine) {
  let item = stream();
  while (item !== null) {
    total = combine(total, item);
    item = stream();
  }
  return total;
}

function pipeline(salt) {
  const divisor = 3 + salt % 5;
  function isKept(n) {
    return n % divisor !== 0;
  }
  function scramble(n) {
    return (n * n + salt) % 1009;
  }
  function isOdd(n) {
    return n % 2 === 1;
  }
  return fold(filtered(mapped(filtered(range(0, 1000), isKept), scramble), isOdd), 0, mix);
}

function compose(outer, inner) {
  function composed(x) {
    return outer(inner(x));
  }
  return composed;
}

function adder(amount) {
  function add(x) {
    return x + amount;
  }
  return add;
}

function scaler(factor) {
  function scale(x) {
    return x * factor % 10007;
  }
  return scale;
}

function composition(salt) {
  let chain = adder(salt);
  for (let i = 1; i <= 10; i++) chain = compose(scaler(i + 1), compose(adder(i), chain));
  return fold(mapped(range(0, 50), chain), 0, mix);
}

// Two closures that share one variable.
function account(balance) {
  function deposit(amount) {
    balance += amount;
  }
  function withdraw(amount) {
    if (amount > balance) amount = balance;
    balance -= amount;
    return amount;
  }
  return [deposit, withdraw];
}

function banking(salt) {
  let withdrawn = 0;
  for (let i = 1; i <= 200; i++) {
    const operations = account(salt % 100);
    const deposit = operations[0];
    const withdraw = operations[1];
    for (let amount = 1; amount <= 3; amount++) {
      deposit(i);
      withdrawn += withdraw(amount * 50);
    }
  }
  return withdrawn;
}

// Counts the paths across a grid, and passes the count to `done`. Each fork makes two closures.
function paths(across, down, done) {
  if (across === 0 || down === 0) return done(1);
  function afterAcross(first) {
    function afterDown(second) {
      return done(first + second);
    }
    return paths(across, down - 1, afterDown);
  }
  return paths(across - 1, down, afterAcross);
}

function run(size) {
  let hash = 0;
  for (let salt = 1; salt <= size; salt++) {
    hash = mix(hash, pipeline(salt));
    hash = mix(hash, composition(salt));
    hash = mix(hash, banking(salt));
    hash = mix(hash, paths(5, 4 + salt % 2, adder(salt)));
  }
  return hash;
}

// Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
const [rounds = 1, size = 8000] = process.argv.slice(2).map(Number);
let checksum;
for (let round = 0; round < rounds; round++) {
  const start = performance.now();
  checksum = run(size);
  console.error(String((performance.now() - start) / 1000));
}
console.log(String(checksum));
