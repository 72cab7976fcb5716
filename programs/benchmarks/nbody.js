// The Sun and the four giant planets under gravity: floating-point arithmetic on fields.
// SIZE is the number of steps, and the checksum is the energy before and after them.

"use strict";

const PI = 3.141592653589793;
const SOLAR_MASS = 4 * PI * PI;
const DAYS_PER_YEAR = 365.24;

// Distances are in astronomical units. A body is given its velocity by the day and its mass in
// Suns, and keeps them in units in which time is in years and the gravitational constant is 1.
class Body {
  constructor(x, y, z, vx, vy, vz, mass) {
    this.x = x;
    this.y = y;
    this.z = z;
    this.vx = vx * DAYS_PER_YEAR;
    this.vy = vy * DAYS_PER_YEAR;
    this.vz = vz * DAYS_PER_YEAR;
    this.mass = mass * SOLAR_MASS;
  }
}

function solarSystem() {
  const sun = new Body(0, 0, 0, 0, 0, 0, 1);
  const jupiter = new Body(
    4.841431442464721, -1.1603200440274284, -0.10362204447112311,
    0.001660076642744037, 0.007699011184197404, -0.0000690460016972063,
    0.0009547919384243266);
  const saturn = new Body(
    8.34336671824458, 4.124798564124305, -0.4035234171143214,
    -0.002767425107268624, 0.004998528012349172, 0.00002304172975737639,
    0.0002858859806661308);
  const uranus = new Body(
    12.894369562139131, -15.111151401698631, -0.22330757889265573,
    0.002964601375647612, 0.0023784717395948095, -0.00002965895685402376,
    0.00004366244043351563);
  const neptune = new Body(
    15.379697114850917, -25.919314609987964, 0.17925877295037118,
    0.002680677724903893, 0.001628241700382423, -0.00009515922545197159,
    0.00005151389020466115);
  const bodies = [sun, jupiter, saturn, uranus, neptune];

  // The Sun takes up the planets' momentum, so that the system as a whole stays put.
  for (let i = 1; i < bodies.length; i++) {
    const planet = bodies[i];
    sun.vx -= planet.vx * planet.mass / SOLAR_MASS;
    sun.vy -= planet.vy * planet.mass / SOLAR_MASS;
    sun.vz -= planet.vz * planet.mass / SOLAR_MASS;
  }
  return bodies;
}

function advance(bodies, dt) {
  const count = bodies.length;
  for (let i = 0; i < count; i++) {
    const a = bodies[i];
    for (let j = i + 1; j < count; j++) {
      const b = bodies[j];
      const dx = a.x - b.x;
      const dy = a.y - b.y;
      const dz = a.z - b.z;
      const squared = dx * dx + dy * dy + dz * dz;
      const scale = dt / (squared * Math.sqrt(squared));
      const pullOnA = b.mass * scale;
      const pullOnB = a.mass * scale;
      a.vx -= dx * pullOnA;
      a.vy -= dy * pullOnA;
      a.vz -= dz * pullOnA;
      b.vx += dx * pullOnB;
      b.vy += dy * pullOnB;
      b.vz += dz * pullOnB;
    }
    a.x += dt * a.vx;
    a.y += dt * a.vy;
    a.z += dt * a.vz;
  }
}

function energy(bodies) {
  let total = 0;
  for (let i = 0; i < bodies.length; i++) {
    const a = bodies[i];
    total += 0.5 * a.mass * (a.vx * a.vx + a.vy * a.vy + a.vz * a.vz);
    for (let j = i + 1; j < bodies.length; j++) {
      const b = bodies[j];
      const dx = a.x - b.x;
      const dy = a.y - b.y;
      const dz = a.z - b.z;
      total -= a.mass * b.mass / Math.sqrt(dx * dx + dy * dy + dz * dz);
    }
  }
  return total;
}

function run(size) {
  const bodies = solarSystem();
  const before = energy(bodies);
  for (let step = 0; step < size; step++) advance(bodies, 0.01);
  return before.toFixed(9) + " " + energy(bodies).toFixed(9);
}

// Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
const [rounds = 1, size = 4000000] = process.argv.slice(2).map(Number);
let checksum;
for (let round = 0; round < rounds; round++) {
  const start = performance.now();
  checksum = run(size);
  console.error(String((performance.now() - start) / 1000));
}
console.log(String(checksum));
