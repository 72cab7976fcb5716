// Martin Richards's simulation of an operating system's scheduler: method calls on four kinds of
// task, and linked queues. SIZE is the number of simulations. Each one queues 23,246 packets and
// holds a task 9,297 times, the figures that Richards gives, and the checksum totals both.

"use strict";

// Tasks, by their place in the scheduler's table.
const IDLER = 0;
const WORKER = 1;
const HANDLER_A = 2;
const HANDLER_B = 3;
const DEVICE_A = 4;
const DEVICE_B = 5;

const DEVICE_PACKET = 0;
const WORK_PACKET = 1;
const PACKET_LENGTH = 4;

class Packet {
  constructor(link, address, kind) {
    this.link = link;
    this.address = address; // Where it is going or, once it is queued, where it came from.
    this.kind = kind;
    this.datum = 0;
    this.data = [0, 0, 0, 0];
  }

  // Joins the end of a queue, and gives the queue's head.
  appendTo(queue) {
    this.link = null;
    if (queue === null) return this;
    let last = queue;
    while (last.link !== null) last = last.link;
    last.link = this;
    return queue;
  }
}

class Scheduler {
  constructor() {
    this.tasks = [];
    this.highest = null;
    this.queued = 0;
    this.holds = 0;
  }

  // Tasks are added from the lowest priority up, and each links to the one below it.
  add(task) {
    task.link = this.highest;
    this.highest = task;
    this.tasks.push(task);
  }

  schedule() {
    let task = this.highest;
    while (task !== null) {
      if (task.held || (task.waiting && !task.pending)) {
        task = task.link;
      } else {
        task = task.resume();
      }
    }
  }
}

// What all tasks share. A task's `step`, and each method here, gives the task to run next.
class Task {
  constructor(scheduler, id, queue) {
    this.scheduler = scheduler;
    this.id = id; // Also its priority.
    this.link = null;
    this.queue = queue;
    this.pending = queue !== null;
    this.waiting = true;
    this.held = false;
  }

  resume() {
    let packet = null;
    if (this.waiting) {
      packet = this.queue;
      this.queue = packet.link;
      this.pending = this.queue !== null;
      this.waiting = false;
    }
    return this.step(packet);
  }

  wait() {
    this.waiting = true;
    return this;
  }

  hold() {
    this.scheduler.holds++;
    this.held = true;
    return this.link;
  }

  release(id) {
    const task = this.scheduler.tasks[id];
    task.held = false;
    if (task.id > this.id) return task;
    return this;
  }

  send(packet) {
    const task = this.scheduler.tasks[packet.address];
    const wasEmpty = task.queue === null;
    this.scheduler.queued++;
    packet.address = this.id;
    task.queue = packet.appendTo(task.queue);
    if (wasEmpty) {
      task.pending = true;
      if (task.id > this.id) return task;
    }
    return this;
  }
}

// Releases one device or the other, as a shift register decides, until its count runs out.
class Idler extends Task {
  constructor(scheduler, count) {
    super(scheduler, IDLER, null);
    this.waiting = false;
    this.count = count;
    this.register = 1;
  }

  step(packet) {
    this.count--;
    if (this.count === 0) return this.hold();
    const even = (this.register & 1) === 0;
    this.register >>= 1;
    if (even) return this.release(DEVICE_A);
    this.register ^= 0xd008;
    return this.release(DEVICE_B);
  }
}

// Fills work packets with letters, and sends them to each handler in turn.
class Worker extends Task {
  constructor(scheduler, queue) {
    super(scheduler, WORKER, queue);
    this.handler = HANDLER_A;
    this.letter = 0;
  }

  step(packet) {
    if (packet === null) return this.wait();
    this.handler = HANDLER_A + HANDLER_B - this.handler;
    packet.address = this.handler;
    packet.datum = 0;
    for (let i = 0; i < PACKET_LENGTH; i++) {
      this.letter++;
      if (this.letter > 26) this.letter = 1;
      packet.data[i] = 64 + this.letter;
    }
    return this.send(packet);
  }
}

// Passes a work packet's letters to a device one at a time, and then returns the packet.
class Handler extends Task {
  constructor(scheduler, id, queue) {
    super(scheduler, id, queue);
    this.work = null;
    this.carriers = null;
  }

  step(packet) {
    if (packet !== null) {
      if (packet.kind === WORK_PACKET) {
        this.work = packet.appendTo(this.work);
      } else {
        this.carriers = packet.appendTo(this.carriers);
      }
    }
    const work = this.work;
    if (work === null) return this.wait();
    if (work.datum === PACKET_LENGTH) {
      this.work = work.link;
      return this.send(work);
    }
    const carrier = this.carriers;
    if (carrier === null) return this.wait();
    this.carriers = carrier.link;
    carrier.datum = work.data[work.datum];
    work.datum++;
    return this.send(carrier);
  }
}

// Keeps a packet until the idler releases the device, and then sends it back.
class Device extends Task {
  constructor(scheduler, id) {
    super(scheduler, id, null);
    this.busyWith = null;
  }

  step(packet) {
    if (packet !== null) {
      this.busyWith = packet;
      return this.hold();
    }
    const finished = this.busyWith;
    if (finished === null) return this.wait();
    this.busyWith = null;
    return this.send(finished);
  }
}

function packets(count, address, kind) {
  let queue = null;
  for (let i = 0; i < count; i++) queue = new Packet(queue, address, kind);
  return queue;
}

function run(size) {
  let queued = 0;
  let holds = 0;
  for (let i = 0; i < size; i++) {
    const scheduler = new Scheduler();
    scheduler.add(new Idler(scheduler, 10000));
    scheduler.add(new Worker(scheduler, packets(2, WORKER, WORK_PACKET)));
    scheduler.add(new Handler(scheduler, HANDLER_A, packets(3, DEVICE_A, DEVICE_PACKET)));
    scheduler.add(new Handler(scheduler, HANDLER_B, packets(3, DEVICE_B, DEVICE_PACKET)));
    scheduler.add(new Device(scheduler, DEVICE_A));
    scheduler.add(new Device(scheduler, DEVICE_B));
    scheduler.schedule();
    queued += scheduler.queued;
    holds += scheduler.holds;
  }
  return String(queued) + " " + String(holds);
}

// Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
const [rounds = 1, size = 300] = process.argv.slice(2).map(Number);
let checksum;
for (let round = 0; round < rounds; round++) {
  const start = performance.now();
  checksum = run(size);
  console.error(String((performance.now() - start) / 1000));
}
console.log(String(checksum));
