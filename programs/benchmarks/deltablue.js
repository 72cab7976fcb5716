// DeltaBlue, the incremental constraint solver of Freeman-Benson, Maloney and Borning: small
// polymorphic methods over a graph of objects. SIZE is the number of times that it builds and
// edits two networks, a chain and a projection. The checksum mixes the values that come out.

"use strict";

// Strengths. A constraint can take a variable over from a weaker one.
const WEAKEST = 0;
const NORMAL = 1;
const STRONG_DEFAULT = 2;
const PREFERRED = 3;
const REQUIRED = 4;

class Variable {
  constructor(value) {
    this.value = value;
    this.constraints = [];
    this.determinedBy = null;
    this.walkStrength = WEAKEST; // The weakest constraint upstream, which could give way.
    this.stay = true; // Whether the value is constant while a plan runs.
    this.mark = 0;
  }

  detach(constraint) {
    const kept = [];
    for (let i = 0; i < this.constraints.length; i++) {
      if (this.constraints[i] !== constraint) kept.push(this.constraints[i]);
    }
    this.constraints = kept;
  }

  // Adds to a list the satisfied constraints that read this variable.
  addConsumers(list) {
    for (let i = 0; i < this.constraints.length; i++) {
      const constraint = this.constraints[i];
      if (constraint !== this.determinedBy && constraint.satisfied) list.push(constraint);
    }
  }

  isKnown(mark) {
    return this.mark === mark || this.stay || this.determinedBy === null;
  }
}

// While a constraint is satisfied, `execute` computes its output from its inputs.
class Constraint {
  constructor(strength, output) {
    this.strength = strength;
    this.output = output;
    this.satisfied = false;
  }

  isEdit() {
    return false;
  }

  canTake(variable, mark) {
    return variable.mark !== mark && this.strength > variable.walkStrength;
  }
}

// Asks that a variable keep its value.
class Stay extends Constraint {
  attach() {
    this.output.constraints.push(this);
  }

  detach() {
    this.output.detach(this);
  }

  chooseMethod(mark) {
    this.satisfied = this.canTake(this.output, mark);
  }

  markInputs(mark) {}

  inputsKnown(mark) {
    return true;
  }

  recalculate() {
    this.output.walkStrength = this.strength;
    this.output.stay = !this.isEdit();
  }

  execute() {}
}

// Marks a variable that the program means to change.
class Edit extends Stay {
  isEdit() {
    return true;
  }
}

// Keeps two variables equal, by copying in either direction.
class Equality extends Constraint {
  constructor(strength, input, output) {
    super(strength, output);
    this.input = input;
  }

  attach() {
    this.input.constraints.push(this);
    this.output.constraints.push(this);
  }

  detach() {
    this.input.detach(this);
    this.output.detach(this);
  }

  // Points the constraint at the more weakly held of the variables that are not yet marked.
  chooseMethod(mark) {
    const input = this.input;
    const output = this.output;
    if (output.mark === mark || (input.mark !== mark && input.walkStrength < output.walkStrength)) {
      this.input = output;
      this.output = input;
    }
    this.satisfied = this.canTake(this.output, mark);
  }

  markInputs(mark) {
    this.input.mark = mark;
  }

  inputsKnown(mark) {
    return this.input.isKnown(mark);
  }

  inputsStay() {
    return this.input.stay;
  }

  recalculate() {
    this.output.walkStrength = Math.min(this.strength, this.input.walkStrength);
    this.output.stay = this.inputsStay();
    if (this.output.stay) this.execute();
  }

  execute() {
    this.output.value = this.input.value;
  }
}

// Keeps target = source * scale + offset, by changing the source or the target.
class Scale extends Equality {
  constructor(strength, source, scale, offset, target) {
    super(strength, source, target);
    this.target = target;
    this.scale = scale;
    this.offset = offset;
  }

  attach() {
    super.attach();
    this.scale.constraints.push(this);
    this.offset.constraints.push(this);
  }

  detach() {
    super.detach();
    this.scale.detach(this);
    this.offset.detach(this);
  }

  markInputs(mark) {
    super.markInputs(mark);
    this.scale.mark = mark;
    this.offset.mark = mark;
  }

  inputsStay() {
    return this.input.stay && this.scale.stay && this.offset.stay;
  }

  execute() {
    if (this.output === this.target) {
      this.output.value = this.input.value * this.scale.value + this.offset.value;
    } else {
      this.output.value = Math.floor((this.input.value - this.offset.value) / this.scale.value);
    }
  }
}

class Planner {
  constructor() {
    this.mark = 0;
  }

  newMark() {
    this.mark++;
    return this.mark;
  }

  add(constraint) {
    constraint.attach();
    this.enforce(constraint);
    return constraint;
  }

  // Satisfies a constraint, then the one that it displaced, and so on.
  enforce(constraint) {
    const mark = this.newMark();
    while (constraint !== null) constraint = this.satisfy(constraint, mark);
  }

  // Gives the constraint that had to make way, if there is one.
  satisfy(constraint, mark) {
    constraint.chooseMethod(mark);
    if (!constraint.satisfied) {
      if (constraint.strength === REQUIRED) throw "A required constraint cannot be satisfied.";
      return null;
    }
    constraint.markInputs(mark);
    const output = constraint.output;
    const displaced = output.determinedBy;
    if (displaced !== null) displaced.satisfied = false;
    output.determinedBy = constraint;
    this.propagate([constraint], mark);
    output.mark = mark;
    return displaced;
  }

  // Brings strengths and constant values up to date, downstream of some constraints.
  propagate(todo, mark) {
    while (todo.length > 0) {
      const constraint = todo.pop();
      if (constraint.output.mark === mark) throw "The constraints form a cycle.";
      constraint.recalculate();
      constraint.output.addConsumers(todo);
    }
  }

  // Takes a constraint out, and gives those that it kept down another chance, strongest first.
  retract(constraint) {
    constraint.detach();
    if (!constraint.satisfied) return;
    constraint.satisfied = false;
    const unsatisfied = this.free(constraint.output);
    for (let strength = REQUIRED; strength >= WEAKEST; strength--) {
      for (let i = 0; i < unsatisfied.length; i++) {
        const candidate = unsatisfied[i];
        if (candidate.strength === strength && !candidate.satisfied) this.enforce(candidate);
      }
    }
  }

  // Leaves a variable undetermined, and gives the unsatisfied constraints downstream of it.
  free(start) {
    start.determinedBy = null;
    start.walkStrength = WEAKEST;
    start.stay = true;
    const unsatisfied = [];
    const todo = [start];
    while (todo.length > 0) {
      const variable = todo.pop();
      for (let i = 0; i < variable.constraints.length; i++) {
        const constraint = variable.constraints[i];
        if (!constraint.satisfied) {
          unsatisfied.push(constraint);
        } else if (constraint !== variable.determinedBy) {
          constraint.recalculate();
          todo.push(constraint.output);
        }
      }
    }
    return unsatisfied;
  }

  // Lists the constraints to execute after an edit, each after those that give it its inputs.
  plan(edit) {
    const mark = this.newMark();
    const steps = [];
    const todo = [];
    if (edit.satisfied) todo.push(edit);
    while (todo.length > 0) {
      const constraint = todo.pop();
      if (constraint.output.mark !== mark && constraint.inputsKnown(mark)) {
        steps.push(constraint);
        constraint.output.mark = mark;
        constraint.output.addConsumers(todo);
      }
    }
    return steps;
  }

  change(variable, value) {
    const edit = this.add(new Edit(PREFERRED, variable));
    const steps = this.plan(edit);
    for (let i = 0; i < 10; i++) {
      variable.value = value;
      execute(steps);
    }
    this.retract(edit);
  }
}

function execute(steps) {
  for (let i = 0; i < steps.length; i++) steps[i].execute();
}

function mix(hash, value) {
  return (hash * 31 + value) % 1000003;
}

// A row of equal variables with a stay at the far end. An edit turns every constraint round.
function chain(length, hash) {
  const planner = new Planner();
  const first = new Variable(0);
  let last = first;
  for (let i = 0; i < length; i++) {
    const variable = new Variable(0);
    planner.add(new Equality(REQUIRED, last, variable));
    last = variable;
  }
  planner.add(new Stay(STRONG_DEFAULT, last));
  const steps = planner.plan(planner.add(new Edit(PREFERRED, first)));
  for (let value = 1; value <= 100; value++) {
    first.value = value;
    execute(steps);
    if (last.value !== value) throw "The edit did not reach the end of the chain.";
    hash = mix(hash, last.value);
  }
  return hash;
}

// Many pairs of variables that share one scale and one offset, edited from every side.
function projection(pairCount, hash) {
  const planner = new Planner();
  const scale = new Variable(10);
  const offset = new Variable(1000);
  const targets = [];
  let source = null;
  let target = null;
  for (let value = 1; value <= pairCount; value++) {
    source = new Variable(value);
    target = new Variable(value);
    targets.push(target);
    planner.add(new Stay(NORMAL, source));
    planner.add(new Scale(REQUIRED, source, scale, offset, target));
  }
  planner.change(source, 17);
  if (target.value !== 1170) throw "The target did not follow the source.";
  planner.change(target, 1050);
  if (source.value !== 5) throw "The source did not follow the target.";
  planner.change(scale, 5);
  for (let i = 0; i < pairCount; i++) hash = mix(hash, targets[i].value);
  planner.change(offset, 2000);
  for (let i = 0; i < pairCount; i++) hash = mix(hash, targets[i].value);
  return hash;
}

function run(size) {
  let hash = 0;
  for (let i = 0; i < size; i++) hash = projection(100, chain(100, hash));
  return hash;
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
