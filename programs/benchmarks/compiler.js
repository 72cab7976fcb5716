// A whole tool chain for Pebble, a small typed language: a large program with a flat profile and
// polymorphic calls, where the time that a JIT spends compiling decides the result.
//
// Each of six Pebble programs is scanned, parsed, printed, parsed again, type-checked and folded.
// It then runs twice, by walking its tree and as code for a stack machine, and the two must agree.
// SIZE is the number of passes over the six, and the checksum mixes what each stage produces.

"use strict";

const NEWLINE = "\n";

function fail(line, message) {
  throw "Line " + String(line) + ": " + message;
}

function setOf(items) {
  const members = new Map();
  for (let i = 0; i < items.length; i++) members.set(items[i], true);
  return members;
}

// ---- Scanning ----

const KEYWORDS = setOf([
  "fn", "let", "if", "else", "while", "for", "in", "return", "true", "false"
]);
const DIGRAPHS = setOf(["==", "!=", "<=", ">=", "&&", "||", "..", "++", "->"]);

// The kind of a keyword or a punctuation mark is its text.
class Token {
  constructor(kind, text, line) {
    this.kind = kind;
    this.text = text;
    this.line = line;
  }
}

function isDigit(code) {
  return code >= 48 && code <= 57;
}

function isLetter(code) {
  return (code >= 97 && code <= 122) || (code >= 65 && code <= 90) || code === 95;
}

class Scanner {
  constructor(source) {
    this.source = source;
    this.position = 0;
    this.line = 1;
  }

  // The byte that lies some way ahead, or 0 past the end.
  peek(ahead) {
    if (this.position + ahead >= this.source.length) return 0;
    return this.source.charCodeAt(this.position + ahead);
  }

  textFrom(start) {
    return this.source.slice(start, this.position);
  }

  // Skips spaces, line ends and comments, which start with #.
  skipSpace() {
    let code = this.peek(0);
    while (code === 32 || code === 10 || code === 35) {
      if (code === 10) this.line++;
      this.position++;
      if (code === 35) {
        while (this.peek(0) !== 10 && this.peek(0) !== 0) this.position++;
      }
      code = this.peek(0);
    }
  }

  number(start) {
    while (isDigit(this.peek(0))) this.position++;
    return new Token("number", this.textFrom(start), this.line);
  }

  word(start) {
    while (isLetter(this.peek(0)) || isDigit(this.peek(0))) this.position++;
    const text = this.textFrom(start);
    if (KEYWORDS.has(text)) return new Token(text, text, this.line);
    return new Token("name", text, this.line);
  }

  // Strings are in single quotes, and have no escapes.
  string(start) {
    this.position++;
    while (this.peek(0) !== 39) {
      if (this.peek(0) === 0) fail(this.line, "unfinished string");
      this.position++;
    }
    const text = this.textFrom(start + 1);
    this.position++;
    return new Token("string", text, this.line);
  }

  punctuation(start) {
    const isDigraph = this.peek(1) !== 0 && DIGRAPHS.has(this.source.slice(start, start + 2));
    this.position++;
    if (isDigraph) this.position++;
    const text = this.textFrom(start);
    return new Token(text, text, this.line);
  }

  nextToken() {
    this.skipSpace();
    const code = this.peek(0);
    if (code === 0) return new Token("eof", "the end", this.line);
    if (isDigit(code)) return this.number(this.position);
    if (isLetter(code)) return this.word(this.position);
    if (code === 39) return this.string(this.position);
    return this.punctuation(this.position);
  }
}

// ---- Types and scopes ----

class SimpleType {
  constructor(name) {
    this.name = name;
  }

  show() {
    return this.name;
  }

  equals(other) {
    return this === other;
  }

  itemType() {
    return null;
  }
}

class ListType {
  constructor(item) {
    this.item = item;
  }

  show() {
    return "[" + this.item.show() + "]";
  }

  equals(other) {
    return other.itemType() !== null && this.item.equals(other.itemType());
  }

  itemType() {
    return this.item;
  }
}

const INT = new SimpleType("int");
const BOOL = new SimpleType("bool");
const TEXT = new SimpleType("text");

function expectType(line, actual, wanted) {
  if (!wanted.equals(actual)) fail(line, "expected " + wanted.show() + ", not " + actual.show());
}

function expectList(line, actual) {
  if (actual.itemType() === null) fail(line, "expected a list, not " + actual.show());
  return actual.itemType();
}

// A parameter or a variable. The checker gives it a slot in its function's frame.
class Binding {
  constructor(name, type) {
    this.name = name;
    this.type = type;
    this.slot = 0;
  }
}

class Scope {
  constructor(outer) {
    this.outer = outer;
    this.bindings = new Map();
  }

  lookUp(name, line) {
    const binding = this.bindings.get(name);
    if (binding !== undefined) return binding;
    if (this.outer === null) fail(line, "no variable " + name);
    return this.outer.lookUp(name, line);
  }
}

// What type checking needs to know of the function that it is in.
class Checker {
  constructor(callables, resultType) {
    this.callables = callables;
    this.resultType = resultType;
    this.scope = new Scope(null);
    this.slotCount = 0;
  }

  enter() {
    this.scope = new Scope(this.scope);
  }

  leave() {
    this.scope = this.scope.outer;
  }

  newSlot() {
    this.slotCount++;
    return this.slotCount - 1;
  }

  declare(binding, line) {
    if (this.scope.bindings.has(binding.name)) fail(line, binding.name + " is declared twice");
    this.scope.bindings.set(binding.name, binding);
    binding.slot = this.newSlot();
    return binding.slot;
  }

  expect(expression, wanted) {
    expectType(expression.line, expression.check(this), wanted);
  }
}

// ---- Operators ----

class Operator {
  constructor(symbol, precedence, operandType, resultType) {
    this.symbol = symbol;
    this.precedence = precedence;
    this.operandType = operandType;
    this.resultType = resultType;
  }

  check(line, left, right) {
    expectType(line, left, this.operandType);
    expectType(line, right, this.operandType);
    return this.resultType;
  }

  // Whether `x operator value` is always x.
  isIdentity(value) {
    return false;
  }
}

class Add extends Operator {
  apply(a, b) {
    return a + b;
  }

  isIdentity(value) {
    return value === 0;
  }
}

class Subtract extends Operator {
  apply(a, b) {
    return a - b;
  }

  isIdentity(value) {
    return value === 0;
  }
}

class Multiply extends Operator {
  apply(a, b) {
    return a * b;
  }

  isIdentity(value) {
    return value === 1;
  }
}

class Divide extends Operator {
  apply(a, b) {
    return Math.floor(a / b);
  }

  isIdentity(value) {
    return value === 1;
  }
}

class Remainder extends Operator {
  apply(a, b) {
    return a % b;
  }
}

class Join extends Operator {
  apply(a, b) {
    return a + b;
  }

  isIdentity(value) {
    return value === "";
  }
}

class Less extends Operator {
  apply(a, b) {
    return a < b;
  }
}

class AtMost extends Operator {
  apply(a, b) {
    return a <= b;
  }
}

class Greater extends Operator {
  apply(a, b) {
    return a > b;
  }
}

class AtLeast extends Operator {
  apply(a, b) {
    return a >= b;
  }
}

// Equality takes any two values of one type.
class Equal extends Operator {
  check(line, left, right) {
    expectType(line, right, left);
    return BOOL;
  }

  apply(a, b) {
    return a === b;
  }
}

class Unequal extends Equal {
  apply(a, b) {
    return a !== b;
  }
}

function bySymbol(operators) {
  const index = new Map();
  for (let i = 0; i < operators.length; i++) index.set(operators[i].symbol, operators[i]);
  return index;
}

const OPERATORS = bySymbol([
  new Equal("==", 3, null, BOOL),
  new Unequal("!=", 3, null, BOOL),
  new Less("<", 4, INT, BOOL),
  new AtMost("<=", 4, INT, BOOL),
  new Greater(">", 4, INT, BOOL),
  new AtLeast(">=", 4, INT, BOOL),
  new Join("++", 5, TEXT, TEXT),
  new Add("+", 6, INT, INT),
  new Subtract("-", 6, INT, INT),
  new Multiply("*", 7, INT, INT),
  new Divide("/", 7, INT, INT),
  new Remainder("%", 7, INT, INT)
]);

// The precedences of everything else.
const OR_LEVEL = 1;
const AND_LEVEL = 2;
const LOWEST_OPERATOR_LEVEL = 3;
const PREFIX_LEVEL = 8;
const ATOM_LEVEL = 9;

// ---- The stack machine ----

// The place to go back to after a call.
class Activation {
  constructor(code, pc, frame, caller) {
    this.code = code;
    this.pc = pc;
    this.frame = frame;
    this.caller = caller;
  }
}

class Machine {
  constructor() {
    this.stack = new Array(64).fill(0);
    this.top = -1;
    this.code = null;
    this.pc = 0;
    this.frame = null;
    this.caller = null;
    this.steps = 0;
  }

  put(value) {
    this.top++;
    this.stack[this.top] = value;
  }

  take() {
    this.top--;
    return this.stack[this.top + 1];
  }

  // Moves the top values into the first places of a new list.
  takeList(count, length) {
    const values = new Array(length).fill(0);
    for (let i = count - 1; i >= 0; i--) values[i] = this.take();
    return values;
  }

  enter(callee, count) {
    this.caller = new Activation(this.code, this.pc, this.frame, this.caller);
    this.frame = this.takeList(count, callee.slotCount);
    this.code = callee.code;
    this.pc = 0;
  }

  leave() {
    const caller = this.caller;
    this.code = caller.code;
    this.pc = caller.pc;
    this.frame = caller.frame;
    this.caller = caller.caller;
  }

  run(main) {
    this.enter(main, 0);
    while (this.code !== null) {
      const instruction = this.code[this.pc];
      this.pc++;
      this.steps++;
      instruction.execute(this);
    }
    return this.take();
  }
}

class Instruction {
  // For an instruction that only pushes a value: one that applies an operator to it instead.
  fusedWith(operator) {
    return null;
  }
}

class ApplyToConstant extends Instruction {
  constructor(operator, value) {
    super();
    this.operator = operator;
    this.value = value;
  }

  execute(machine) {
    machine.put(this.operator.apply(machine.take(), this.value));
  }
}

class ApplyToSlot extends Instruction {
  constructor(operator, slot) {
    super();
    this.operator = operator;
    this.slot = slot;
  }

  execute(machine) {
    machine.put(this.operator.apply(machine.take(), machine.frame[this.slot]));
  }
}

class ApplyOperator extends Instruction {
  constructor(operator) {
    super();
    this.operator = operator;
  }

  execute(machine) {
    const right = machine.take();
    machine.put(this.operator.apply(machine.take(), right));
  }
}

class PushConstant extends Instruction {
  constructor(value) {
    super();
    this.value = value;
  }

  fusedWith(operator) {
    return new ApplyToConstant(operator, this.value);
  }

  execute(machine) {
    machine.put(this.value);
  }
}

class LoadSlot extends Instruction {
  constructor(slot) {
    super();
    this.slot = slot;
  }

  fusedWith(operator) {
    return new ApplyToSlot(operator, this.slot);
  }

  execute(machine) {
    machine.put(machine.frame[this.slot]);
  }
}

class StoreSlot extends Instruction {
  constructor(slot) {
    super();
    this.slot = slot;
  }

  execute(machine) {
    machine.frame[this.slot] = machine.take();
  }
}

class Drop extends Instruction {
  execute(machine) {
    machine.take();
  }
}

class Invert extends Instruction {
  execute(machine) {
    machine.put(!machine.take());
  }
}

class MakeList extends Instruction {
  constructor(count) {
    super();
    this.count = count;
  }

  execute(machine) {
    machine.put(machine.takeList(this.count, this.count));
  }
}

// Gives a Pebble index, which counts from 0, as one of this language.
function checkIndex(items, index, line) {
  if (index < 0 || index >= items.length) fail(line, "index " + String(index) + " is out of range");
  return index;
}

class LoadItem extends Instruction {
  constructor(line) {
    super();
    this.line = line;
  }

  execute(machine) {
    const index = machine.take();
    const items = machine.take();
    machine.put(items[checkIndex(items, index, this.line)]);
  }
}

class StoreItem extends Instruction {
  constructor(line) {
    super();
    this.line = line;
  }

  execute(machine) {
    const index = machine.take();
    const items = machine.take();
    items[checkIndex(items, index, this.line)] = machine.take();
  }
}

class Label {
  constructor() {
    this.pc = 0;
  }
}

class Jump extends Instruction {
  constructor(label) {
    super();
    this.label = label;
  }

  execute(machine) {
    machine.pc = this.label.pc;
  }
}

class JumpIf extends Instruction {
  constructor(wanted, label) {
    super();
    this.wanted = wanted;
    this.label = label;
  }

  execute(machine) {
    if (machine.take() === this.wanted) machine.pc = this.label.pc;
  }
}

// Counts a `for` loop's variable up, and goes round again if it is below the limit.
class Iterate extends Instruction {
  constructor(slot, limitSlot, label) {
    super();
    this.slot = slot;
    this.limitSlot = limitSlot;
    this.label = label;
  }

  execute(machine) {
    const frame = machine.frame;
    frame[this.slot] += 1;
    if (frame[this.slot] < frame[this.limitSlot]) machine.pc = this.label.pc;
  }
}

class Invoke extends Instruction {
  constructor(callee, count) {
    super();
    this.callee = callee;
    this.count = count;
  }

  execute(machine) {
    this.callee.start(machine, this.count);
  }
}

class Leave extends Instruction {
  execute(machine) {
    machine.leave();
  }
}

class Emitter {
  constructor() {
    this.code = [];
    this.lastLabelled = -1;
  }

  emit(instruction) {
    this.code.push(instruction);
  }

  place(label) {
    label.pc = this.code.length;
    this.lastLabelled = this.code.length;
  }

  // Fuses an operator with the instruction before it, unless a jump lands between the two.
  emitOperator(operator) {
    const last = this.code.length - 1;
    let fused = null;
    if (this.lastLabelled !== this.code.length) fused = this.code[last].fusedWith(operator);
    if (fused === null) {
      this.emit(new ApplyOperator(operator));
    } else {
      this.code[last] = fused;
    }
  }
}

// ---- Expressions ----
//
// Each has the same five methods: `show` gives its source text, `check` its type, `fold` a simpler
// expression that means the same, `evaluate` its value, and `compile` emits its instructions.

class Expression {
  precedence() {
    return ATOM_LEVEL;
  }

  isConstant() {
    return false;
  }

  isAssignable() {
    return false;
  }

  fold() {
    return this;
  }

  // The source text, in brackets if it would otherwise bind too loosely.
  showAt(level) {
    if (this.precedence() < level) return "(" + this.show() + ")";
    return this.show();
  }

  // Emits a jump that is taken when the value is the wanted boolean.
  compileBranch(emitter, wanted, label) {
    this.compile(emitter);
    emitter.emit(new JumpIf(wanted, label));
  }
}

function showAll(nodes) {
  const texts = [];
  for (let i = 0; i < nodes.length; i++) texts.push(nodes[i].show());
  return texts.join(", ");
}

function foldAll(nodes) {
  for (let i = 0; i < nodes.length; i++) nodes[i] = nodes[i].fold();
}

function evaluateAll(nodes, frame, length) {
  const values = new Array(length).fill(0);
  for (let i = 0; i < nodes.length; i++) values[i] = nodes[i].evaluate(frame);
  return values;
}

function compileAll(nodes, emitter) {
  for (let i = 0; i < nodes.length; i++) nodes[i].compile(emitter);
}

class Literal extends Expression {
  constructor(line, type, value) {
    super();
    this.line = line;
    this.type = type;
    this.value = value;
  }

  isConstant() {
    return true;
  }

  show() {
    if (this.type === TEXT) return "'" + this.value + "'";
    return String(this.value);
  }

  check(checker) {
    return this.type;
  }

  evaluate(frame) {
    return this.value;
  }

  compile(emitter) {
    emitter.emit(new PushConstant(this.value));
  }
}

class Variable extends Expression {
  constructor(line, name) {
    super();
    this.line = line;
    this.name = name;
    this.slot = 0;
  }

  isAssignable() {
    return true;
  }

  show() {
    return this.name;
  }

  check(checker) {
    const binding = checker.scope.lookUp(this.name, this.line);
    this.slot = binding.slot;
    return binding.type;
  }

  evaluate(frame) {
    return frame[this.slot];
  }

  assign(frame, value) {
    frame[this.slot] = value;
  }

  compile(emitter) {
    emitter.emit(new LoadSlot(this.slot));
  }

  compileAssign(emitter) {
    emitter.emit(new StoreSlot(this.slot));
  }
}

class ListLiteral extends Expression {
  constructor(line, items) {
    super();
    this.line = line;
    this.items = items;
  }

  show() {
    return "[" + showAll(this.items) + "]";
  }

  check(checker) {
    if (this.items.length === 0) fail(this.line, "an empty list has no type");
    const itemType = this.items[0].check(checker);
    for (let i = 1; i < this.items.length; i++) checker.expect(this.items[i], itemType);
    return new ListType(itemType);
  }

  fold() {
    foldAll(this.items);
    return this;
  }

  evaluate(frame) {
    return evaluateAll(this.items, frame, this.items.length);
  }

  compile(emitter) {
    compileAll(this.items, emitter);
    emitter.emit(new MakeList(this.items.length));
  }
}

class Subscript extends Expression {
  constructor(line, list, index) {
    super();
    this.line = line;
    this.list = list;
    this.index = index;
  }

  isAssignable() {
    return true;
  }

  show() {
    return this.list.showAt(ATOM_LEVEL) + "[" + this.index.show() + "]";
  }

  check(checker) {
    checker.expect(this.index, INT);
    return expectList(this.line, this.list.check(checker));
  }

  fold() {
    this.list = this.list.fold();
    this.index = this.index.fold();
    return this;
  }

  evaluate(frame) {
    const items = this.list.evaluate(frame);
    return items[checkIndex(items, this.index.evaluate(frame), this.line)];
  }

  assign(frame, value) {
    const items = this.list.evaluate(frame);
    items[checkIndex(items, this.index.evaluate(frame), this.line)] = value;
  }

  compile(emitter) {
    this.list.compile(emitter);
    this.index.compile(emitter);
    emitter.emit(new LoadItem(this.line));
  }

  compileAssign(emitter) {
    this.list.compile(emitter);
    this.index.compile(emitter);
    emitter.emit(new StoreItem(this.line));
  }
}

class Negation extends Expression {
  constructor(line, operand) {
    super();
    this.line = line;
    this.operand = operand;
  }

  precedence() {
    return PREFIX_LEVEL;
  }

  show() {
    return "!" + this.operand.showAt(PREFIX_LEVEL);
  }

  check(checker) {
    checker.expect(this.operand, BOOL);
    return BOOL;
  }

  fold() {
    this.operand = this.operand.fold();
    if (this.operand.isConstant()) return new Literal(this.line, BOOL, !this.operand.value);
    return this;
  }

  evaluate(frame) {
    return !this.operand.evaluate(frame);
  }

  compile(emitter) {
    this.operand.compile(emitter);
    emitter.emit(new Invert());
  }

  compileBranch(emitter, wanted, label) {
    this.operand.compileBranch(emitter, !wanted, label);
  }
}

class Binary extends Expression {
  constructor(line, operator, left, right) {
    super();
    this.line = line;
    this.operator = operator;
    this.left = left;
    this.right = right;
  }

  precedence() {
    return this.operator.precedence;
  }

  show() {
    const level = this.precedence();
    const left = this.left.showAt(level);
    return left + " " + this.operator.symbol + " " + this.right.showAt(level + 1);
  }

  check(checker) {
    const left = this.left.check(checker);
    return this.operator.check(this.line, left, this.right.check(checker));
  }

  fold() {
    const operator = this.operator;
    this.left = this.left.fold();
    this.right = this.right.fold();
    if (!this.right.isConstant()) return this;
    if (this.left.isConstant()) {
      return new Literal(this.line, operator.resultType, this.evaluate(null));
    }
    if (operator.isIdentity(this.right.value)) return this.left;
    return this;
  }

  evaluate(frame) {
    return this.operator.apply(this.left.evaluate(frame), this.right.evaluate(frame));
  }

  compile(emitter) {
    this.left.compile(emitter);
    this.right.compile(emitter);
    emitter.emitOperator(this.operator);
  }
}

// `||` or `&&`. The right side is skipped when the left is `decisive`: true or false in turn.
class Logical extends Expression {
  constructor(line, decisive, left, right) {
    super();
    this.line = line;
    this.decisive = decisive;
    this.left = left;
    this.right = right;
  }

  precedence() {
    if (this.decisive) return OR_LEVEL;
    return AND_LEVEL;
  }

  show() {
    let symbol = " && ";
    if (this.decisive) symbol = " || ";
    const level = this.precedence();
    return this.left.showAt(level) + symbol + this.right.showAt(level + 1);
  }

  check(checker) {
    checker.expect(this.left, BOOL);
    checker.expect(this.right, BOOL);
    return BOOL;
  }

  fold() {
    this.left = this.left.fold();
    this.right = this.right.fold();
    if (!this.left.isConstant()) return this;
    if (this.left.value === this.decisive) return this.left;
    return this.right;
  }

  evaluate(frame) {
    if (this.left.evaluate(frame) === this.decisive) return this.decisive;
    return this.right.evaluate(frame);
  }

  compile(emitter) {
    const decided = new Label();
    const done = new Label();
    this.left.compileBranch(emitter, this.decisive, decided);
    this.right.compile(emitter);
    emitter.emit(new Jump(done));
    emitter.place(decided);
    emitter.emit(new PushConstant(this.decisive));
    emitter.place(done);
  }

  compileBranch(emitter, wanted, label) {
    const skip = new Label();
    if (wanted === this.decisive) {
      this.left.compileBranch(emitter, this.decisive, label);
    } else {
      this.left.compileBranch(emitter, this.decisive, skip);
    }
    this.right.compileBranch(emitter, wanted, label);
    emitter.place(skip);
  }
}

class Call extends Expression {
  constructor(line, name, operands) {
    super();
    this.line = line;
    this.name = name;
    this.operands = operands;
    this.callee = null;
  }

  show() {
    return this.name + "(" + showAll(this.operands) + ")";
  }

  check(checker) {
    this.callee = checker.callables.get(this.name);
    if (this.callee === undefined) fail(this.line, "no function " + this.name);
    if (this.operands.length !== this.callee.arity) fail(this.line, "wrong number of arguments");
    const types = [];
    for (let i = 0; i < this.operands.length; i++) types.push(this.operands[i].check(checker));
    return this.callee.checkCall(this.line, types);
  }

  fold() {
    foldAll(this.operands);
    return this;
  }

  evaluate(frame) {
    return this.callee.call(evaluateAll(this.operands, frame, this.callee.slotCount));
  }

  compile(emitter) {
    compileAll(this.operands, emitter);
    emitter.emit(new Invoke(this.callee, this.operands.length));
  }
}

// ---- Statements ----
//
// These have `write` in place of `show`, and `execute` in place of `evaluate`. It gives the
// function's result if the statement returned, and null if not.

class Printer {
  constructor() {
    this.lines = [];
    this.indent = "";
  }

  line(text) {
    this.lines.push(this.indent + text);
  }

  block(heading, body) {
    const outer = this.indent;
    this.line(heading + " {");
    this.indent = outer + "  ";
    body.write(this);
    this.indent = outer;
    this.line("}");
  }
}

class Statement {
  alwaysReturns() {
    return false;
  }
}

class Block extends Statement {
  constructor(statements) {
    super();
    this.statements = statements;
  }

  alwaysReturns() {
    for (let i = 0; i < this.statements.length; i++) {
      if (this.statements[i].alwaysReturns()) return true;
    }
    return false;
  }

  write(printer) {
    for (let i = 0; i < this.statements.length; i++) this.statements[i].write(printer);
  }

  check(checker) {
    checker.enter();
    for (let i = 0; i < this.statements.length; i++) this.statements[i].check(checker);
    checker.leave();
  }

  // Also drops whatever follows a return.
  fold() {
    const reached = [];
    for (let i = 0; i < this.statements.length; i++) {
      const statement = this.statements[i].fold();
      reached.push(statement);
      if (statement.alwaysReturns()) break;
    }
    return new Block(reached);
  }

  execute(frame) {
    for (let i = 0; i < this.statements.length; i++) {
      const result = this.statements[i].execute(frame);
      if (result !== null) return result;
    }
    return null;
  }

  compile(emitter) {
    compileAll(this.statements, emitter);
  }
}

class Declaration extends Statement {
  constructor(line, name, value) {
    super();
    this.line = line;
    this.name = name;
    this.value = value;
    this.slot = 0;
  }

  write(printer) {
    printer.line("let " + this.name + " = " + this.value.show() + ";");
  }

  check(checker) {
    this.slot = checker.declare(new Binding(this.name, this.value.check(checker)), this.line);
  }

  fold() {
    this.value = this.value.fold();
    return this;
  }

  execute(frame) {
    frame[this.slot] = this.value.evaluate(frame);
    return null;
  }

  compile(emitter) {
    this.value.compile(emitter);
    emitter.emit(new StoreSlot(this.slot));
  }
}

class Assignment extends Statement {
  constructor(target, value) {
    super();
    this.target = target;
    this.value = value;
  }

  write(printer) {
    printer.line(this.target.show() + " = " + this.value.show() + ";");
  }

  check(checker) {
    checker.expect(this.value, this.target.check(checker));
  }

  fold() {
    return new Assignment(this.target.fold(), this.value.fold());
  }

  execute(frame) {
    this.target.assign(frame, this.value.evaluate(frame));
    return null;
  }

  compile(emitter) {
    this.value.compile(emitter);
    this.target.compileAssign(emitter);
  }
}

// An expression that is there for its effect.
class Effect extends Statement {
  constructor(value) {
    super();
    this.value = value;
  }

  write(printer) {
    printer.line(this.value.show() + ";");
  }

  check(checker) {
    this.value.check(checker);
  }

  fold() {
    return new Effect(this.value.fold());
  }

  execute(frame) {
    this.value.evaluate(frame);
    return null;
  }

  compile(emitter) {
    this.value.compile(emitter);
    emitter.emit(new Drop());
  }
}

class Return extends Statement {
  constructor(value) {
    super();
    this.value = value;
  }

  alwaysReturns() {
    return true;
  }

  write(printer) {
    printer.line("return " + this.value.show() + ";");
  }

  check(checker) {
    checker.expect(this.value, checker.resultType);
  }

  fold() {
    return new Return(this.value.fold());
  }

  execute(frame) {
    return this.value.evaluate(frame);
  }

  compile(emitter) {
    this.value.compile(emitter);
    emitter.emit(new Leave());
  }
}

// A missing `else` is an empty block.
class If extends Statement {
  constructor(condition, body, otherwise) {
    super();
    this.condition = condition;
    this.body = body;
    this.otherwise = otherwise;
  }

  alwaysReturns() {
    return this.body.alwaysReturns() && this.otherwise.alwaysReturns();
  }

  hasElse() {
    return this.otherwise.statements.length > 0;
  }

  write(printer) {
    printer.block("if " + this.condition.show(), this.body);
    if (this.hasElse()) printer.block("else", this.otherwise);
  }

  check(checker) {
    checker.expect(this.condition, BOOL);
    this.body.check(checker);
    this.otherwise.check(checker);
  }

  fold() {
    const condition = this.condition.fold();
    if (!condition.isConstant()) return new If(condition, this.body.fold(), this.otherwise.fold());
    if (condition.value) return this.body.fold();
    return this.otherwise.fold();
  }

  execute(frame) {
    if (this.condition.evaluate(frame)) return this.body.execute(frame);
    return this.otherwise.execute(frame);
  }

  compile(emitter) {
    const otherwise = new Label();
    const done = new Label();
    this.condition.compileBranch(emitter, false, otherwise);
    this.body.compile(emitter);
    if (this.hasElse() && !this.body.alwaysReturns()) emitter.emit(new Jump(done));
    emitter.place(otherwise);
    this.otherwise.compile(emitter);
    emitter.place(done);
  }
}

class While extends Statement {
  constructor(condition, body) {
    super();
    this.condition = condition;
    this.body = body;
  }

  write(printer) {
    printer.block("while " + this.condition.show(), this.body);
  }

  check(checker) {
    checker.expect(this.condition, BOOL);
    this.body.check(checker);
  }

  fold() {
    const condition = this.condition.fold();
    if (condition.isConstant() && !condition.value) return new Block([]);
    return new While(condition, this.body.fold());
  }

  execute(frame) {
    while (this.condition.evaluate(frame)) {
      const result = this.body.execute(frame);
      if (result !== null) return result;
    }
    return null;
  }

  // The test comes last, so that each turn takes one jump.
  compile(emitter) {
    const top = new Label();
    const test = new Label();
    emitter.emit(new Jump(test));
    emitter.place(top);
    this.body.compile(emitter);
    emitter.place(test);
    this.condition.compileBranch(emitter, true, top);
  }
}

// `for i in low..limit` leaves out the limit, which it works out once.
class For extends Statement {
  constructor(line, name, low, limit, body) {
    super();
    this.line = line;
    this.name = name;
    this.low = low;
    this.limit = limit;
    this.body = body;
    this.slot = 0;
    this.limitSlot = 0;
  }

  write(printer) {
    const range = this.low.show() + ".." + this.limit.show();
    printer.block("for " + this.name + " in " + range, this.body);
  }

  check(checker) {
    checker.expect(this.low, INT);
    checker.expect(this.limit, INT);
    checker.enter();
    this.slot = checker.declare(new Binding(this.name, INT), this.line);
    this.limitSlot = checker.newSlot();
    this.body.check(checker);
    checker.leave();
  }

  fold() {
    this.low = this.low.fold();
    this.limit = this.limit.fold();
    this.body = this.body.fold();
    return this;
  }

  execute(frame) {
    frame[this.slot] = this.low.evaluate(frame);
    const limit = this.limit.evaluate(frame);
    while (frame[this.slot] < limit) {
      const result = this.body.execute(frame);
      if (result !== null) return result;
      frame[this.slot] += 1;
    }
    return null;
  }

  compile(emitter) {
    const top = new Label();
    const done = new Label();
    this.low.compile(emitter);
    emitter.emit(new StoreSlot(this.slot));
    this.limit.compile(emitter);
    emitter.emit(new StoreSlot(this.limitSlot));
    emitter.emit(new LoadSlot(this.slot));
    emitter.emit(new LoadSlot(this.limitSlot));
    emitter.emitOperator(OPERATORS.get("<"));
    emitter.emit(new JumpIf(false, done));
    emitter.place(top);
    this.body.compile(emitter);
    emitter.emit(new Iterate(this.slot, this.limitSlot, top));
    emitter.place(done);
  }
}

// ---- Functions ----
//
// The tree walker uses `call`, and the stack machine `start`.

class Definition {
  constructor(line, name, parameters, resultType, body) {
    this.line = line;
    this.name = name;
    this.parameters = parameters;
    this.resultType = resultType;
    this.body = body;
    this.arity = parameters.length;
    this.slotCount = 0;
    this.code = null;
  }

  write(printer) {
    const texts = [];
    for (let i = 0; i < this.arity; i++) {
      const parameter = this.parameters[i];
      texts.push(parameter.name + ": " + parameter.type.show());
    }
    const signature = "(" + texts.join(", ") + ") -> " + this.resultType.show();
    printer.block("fn " + this.name + signature, this.body);
  }

  check(callables) {
    const checker = new Checker(callables, this.resultType);
    for (let i = 0; i < this.arity; i++) checker.declare(this.parameters[i], this.line);
    this.body.check(checker);
    if (!this.body.alwaysReturns()) fail(this.line, this.name + " may not return");
    this.slotCount = checker.slotCount;
  }

  checkCall(line, types) {
    for (let i = 0; i < this.arity; i++) expectType(line, types[i], this.parameters[i].type);
    return this.resultType;
  }

  fold() {
    this.body = this.body.fold();
    return this;
  }

  compile() {
    const emitter = new Emitter();
    this.body.compile(emitter);
    this.code = emitter.code;
  }

  call(frame) {
    return this.body.execute(frame);
  }

  start(machine, count) {
    machine.enter(this, count);
  }
}

class Builtin {
  constructor(name, arity) {
    this.name = name;
    this.arity = arity;
    this.slotCount = arity;
  }

  start(machine, count) {
    machine.put(this.call(machine.takeList(count, count)));
  }
}

// size(list or text)
class SizeOf extends Builtin {
  checkCall(line, types) {
    if (types[0] !== TEXT) expectList(line, types[0]);
    return INT;
  }

  call(values) {
    return values[0].length;
  }
}

// append(list, item) gives the list.
class Append extends Builtin {
  checkCall(line, types) {
    expectType(line, types[1], expectList(line, types[0]));
    return types[0];
  }

  call(values) {
    const items = values[0];
    items.push(values[1]);
    return items;
  }
}

// fill(count, item)
class Fill extends Builtin {
  checkCall(line, types) {
    expectType(line, types[0], INT);
    return new ListType(types[1]);
  }

  call(values) {
    return new Array(values[0]).fill(values[1]);
  }
}

// show(int or bool)
class Show extends Builtin {
  checkCall(line, types) {
    if (types[0] !== BOOL) expectType(line, types[0], INT);
    return TEXT;
  }

  call(values) {
    return String(values[0]);
  }
}

// letter(text, index) gives a text of one byte.
class Letter extends Builtin {
  checkCall(line, types) {
    expectType(line, types[0], TEXT);
    expectType(line, types[1], INT);
    return TEXT;
  }

  call(values) {
    const text = values[0];
    const index = checkIndex(text, values[1], 0);
    return text[index];
  }
}

const BUILTINS = [
  new SizeOf("size", 1),
  new Append("append", 2),
  new Fill("fill", 2),
  new Show("show", 1),
  new Letter("letter", 2)
];

class Program {
  constructor(definitions) {
    this.definitions = definitions;
    this.main = null;
  }

  show() {
    const printer = new Printer();
    for (let i = 0; i < this.definitions.length; i++) this.definitions[i].write(printer);
    return printer.lines.join(NEWLINE);
  }

  check() {
    const callables = new Map();
    for (let i = 0; i < BUILTINS.length; i++) callables.set(BUILTINS[i].name, BUILTINS[i]);
    for (let i = 0; i < this.definitions.length; i++) {
      const definition = this.definitions[i];
      if (callables.has(definition.name)) fail(definition.line, "a name is defined twice");
      callables.set(definition.name, definition);
    }
    for (let i = 0; i < this.definitions.length; i++) this.definitions[i].check(callables);
    this.main = callables.get("main");
    if (this.main === undefined) fail(1, "no function main");
    expectType(this.main.line, this.main.resultType, TEXT);
  }

  fold() {
    foldAll(this.definitions);
  }

  // Gives the number of instructions.
  compile() {
    let count = 0;
    for (let i = 0; i < this.definitions.length; i++) {
      this.definitions[i].compile();
      count += this.definitions[i].code.length;
    }
    return count;
  }

  interpret() {
    return this.main.call(new Array(this.main.slotCount).fill(0));
  }
}

// ---- Parsing ----

class Parser {
  constructor(source) {
    this.scanner = new Scanner(source);
    this.token = this.scanner.nextToken();
  }

  advance() {
    const token = this.token;
    this.token = this.scanner.nextToken();
    return token;
  }

  accept(kind) {
    if (this.token.kind !== kind) return false;
    this.advance();
    return true;
  }

  expect(kind) {
    const token = this.advance();
    if (token.kind !== kind) fail(token.line, "expected " + kind + ", not " + token.text);
    return token;
  }

  program() {
    const definitions = [];
    while (this.token.kind !== "eof") definitions.push(this.definition());
    return new Program(definitions);
  }

  definition() {
    const line = this.expect("fn").line;
    const name = this.expect("name").text;
    const parameters = [];
    this.expect("(");
    while (!this.accept(")")) {
      if (parameters.length > 0) this.expect(",");
      const parameter = this.expect("name").text;
      this.expect(":");
      parameters.push(new Binding(parameter, this.type()));
    }
    this.expect("->");
    const resultType = this.type();
    return new Definition(line, name, parameters, resultType, this.block());
  }

  type() {
    if (this.accept("[")) {
      const item = this.type();
      this.expect("]");
      return new ListType(item);
    }
    const token = this.expect("name");
    if (token.text === "int") return INT;
    if (token.text === "bool") return BOOL;
    if (token.text !== "text") fail(token.line, "no type " + token.text);
    return TEXT;
  }

  block() {
    const statements = [];
    this.expect("{");
    while (!this.accept("}")) statements.push(this.statement());
    return new Block(statements);
  }

  statement() {
    if (this.accept("if")) return this.ifStatement();
    if (this.accept("while")) return this.whileStatement();
    if (this.accept("for")) return this.forStatement();
    const statement = this.simpleStatement();
    this.expect(";");
    return statement;
  }

  ifStatement() {
    const condition = this.expression();
    const body = this.block();
    if (!this.accept("else")) return new If(condition, body, new Block([]));
    if (this.accept("if")) return new If(condition, body, new Block([this.ifStatement()]));
    return new If(condition, body, this.block());
  }

  whileStatement() {
    const condition = this.expression();
    return new While(condition, this.block());
  }

  forStatement() {
    const name = this.expect("name");
    this.expect("in");
    const low = this.expression();
    this.expect("..");
    const limit = this.expression();
    return new For(name.line, name.text, low, limit, this.block());
  }

  simpleStatement() {
    if (this.accept("return")) return new Return(this.expression());
    if (this.accept("let")) {
      const name = this.expect("name");
      this.expect("=");
      return new Declaration(name.line, name.text, this.expression());
    }
    const target = this.expression();
    if (!this.accept("=")) return new Effect(target);
    if (!target.isAssignable()) fail(target.line, "cannot assign to " + target.show());
    return new Assignment(target, this.expression());
  }

  expression() {
    let left = this.conjunction();
    while (this.accept("||")) left = new Logical(left.line, true, left, this.conjunction());
    return left;
  }

  conjunction() {
    let left = this.binary(LOWEST_OPERATOR_LEVEL);
    while (this.accept("&&")) {
      left = new Logical(left.line, false, left, this.binary(LOWEST_OPERATOR_LEVEL));
    }
    return left;
  }

  // Precedence climbing: takes operators for as long as they bind at least as tightly as `level`.
  binary(level) {
    let left = this.prefix();
    let operator = OPERATORS.get(this.token.kind);
    while (operator !== undefined && operator.precedence >= level) {
      const line = this.advance().line;
      left = new Binary(line, operator, left, this.binary(operator.precedence + 1));
      operator = OPERATORS.get(this.token.kind);
    }
    return left;
  }

  prefix() {
    const line = this.token.line;
    if (this.accept("!")) return new Negation(line, this.prefix());
    let operand = this.atom();
    while (this.accept("[")) {
      operand = new Subscript(line, operand, this.expression());
      this.expect("]");
    }
    return operand;
  }

  expressionsUpTo(closer) {
    const expressions = [];
    while (!this.accept(closer)) {
      if (expressions.length > 0) this.expect(",");
      expressions.push(this.expression());
    }
    return expressions;
  }

  atom() {
    const token = this.advance();
    const kind = token.kind;
    if (kind === "name") {
      if (this.accept("(")) return new Call(token.line, token.text, this.expressionsUpTo(")"));
      return new Variable(token.line, token.text);
    }
    if (kind === "number") return new Literal(token.line, INT, Number(token.text));
    if (kind === "string") return new Literal(token.line, TEXT, token.text);
    if (kind === "true" || kind === "false") return new Literal(token.line, BOOL, kind === "true");
    if (kind === "[") return new ListLiteral(token.line, this.expressionsUpTo("]"));
    if (kind !== "(") fail(token.line, "expected an expression, not " + token.text);
    const inner = this.expression();
    this.expect(")");
    return inner;
  }
}

// ---- The Pebble programs ----
//
// Their inputs are small, so that running them takes about as long as translating them.

const PRIMES = `
# The sieve of Eratosthenes, and factors by trial division.
fn primes_below(limit: int) -> [int] {
  let composite = fill(limit, false);
  let found = fill(0, 0);
  for n in 2..limit {
    if !composite[n] {
      append(found, n);
      let multiple = n * n;
      while multiple < limit { composite[multiple] = true; multiple = multiple + n; }
    }
  }
  return found;
}
fn factors(n: int, primes: [int]) -> text {
  let result = '' ++ '1';
  for i in 0..size(primes) {
    while n % primes[i] == 0 { result = result ++ '*' ++ show(primes[i]); n = n / primes[i]; }
    if n == 1 { return result; }
  }
  return result ++ '*' ++ show(n);
}
fn main() -> text { return factors(60 * 60 * 7 + 0, primes_below(2 * 10)); }
`;

const QUEENS = `
# Counts the ways to place queens so that none attacks another.
fn is_safe(columns: [int], row: int, column: int) -> bool {
  for earlier in 0..row {
    let other = columns[earlier];
    let gap = row - earlier;
    if other == column || other + gap == column || column + gap == other { return false; }
  }
  return true;
}
fn place(columns: [int], row: int) -> int {
  if row >= size(columns) { return 1; }
  let ways = 0;
  for column in 0..size(columns) {
    if is_safe(columns, row, column) {
      columns[row] = column;
      ways = ways + place(columns, row + 1);
    }
  }
  return ways;
}
fn main() -> text { return show(place(fill(2 + 1, 0), 0)) ++ ' ways'; }
`;

const DISTANCE = `
# The number of edits that turn one word into another.
fn least(a: int, b: int) -> int { if a <= b { return a; } else { return b; } }
fn distance(from: text, to: text) -> int {
  let above = fill(size(to) + 1, 0);
  for j in 0..size(above) { above[j] = j; }
  for i in 0..size(from) {
    let row = [i + 1];
    for j in 0..size(to) {
      let cost = 1;
      if letter(from, i) == letter(to, j) { cost = 0; }
      append(row, least(above[j] + cost, least(above[j + 1], row[j]) + 1));
    }
    above = row;
  }
  return above[size(to)];
}
fn main() -> text { return 'distance' ++ ' ' ++ show(distance('flaw', 'law')); }
`;

const CALENDAR = `
# The day of the week, by counting days from a Monday.
fn is_leap(year: int) -> bool { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }
fn days_in(month: int, year: int) -> int {
  if month == 2 {
    if is_leap(year) { return 28 + 1; }
    return 28;
  } else if month == 4 || month == 6 || month == 9 || month == 11 {
    return 30;
  }
  return 31;
}
fn weekday(year: int, month: int, day: int) -> text {
  let names = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'];
  let past = year - 1;
  let days = past * 365 + past / 4 - past / 100 + past / 400 + (day - 1) * 1;
  for earlier in 1..month { days = days + days_in(earlier, year); }
  if false && days > 0 { return 'never'; }
  return names[days % (3 + 4)];
}
fn main() -> text {
  let common = !is_leap(1900);
  return weekday(1969, 7, 20) ++ ' ' ++ weekday(2000, 3, 1) ++ ' ' ++ show(common);
}
`;

const MATRICES = `
# Fibonacci numbers, as powers of a matrix.
fn product(a: [[int]], b: [[int]]) -> [[int]] {
  let c = [[0, 0], [0, 0]];
  for i in 0..2 {
    for j in 0..2 { c[i][j] = (a[i][0] * b[0][j] + a[i][1] * b[1][j]) % (100 * 100 + 7); }
  }
  return c;
}
fn power(base: [[int]], exponent: int) -> [[int]] {
  if exponent <= 1 { return base; }
  let half = power(base, exponent / 2);
  let whole = product(half, half);
  if exponent % 2 != 0 { return product(whole, base); }
  return whole;
}
fn main() -> text { return show(power([[1, 1], [1, 0]], 10)[0][1]); }
`;

const ORDERING = `
# Insertion sort, and then a binary search.
fn sorted(items: [int]) -> [int] {
  for i in 1..size(items) {
    let item = items[i];
    let j = i;
    while j > 0 && items[j - 1] > item { items[j] = items[j - 1]; j = j - 1; }
    items[j] = item;
  }
  return items;
}
fn contains(items: [int], wanted: int) -> bool {
  let low = 0;
  let high = size(items);
  while !(low >= high) {
    let middle = (low + high) / 2;
    if items[middle] < wanted { low = middle + 1; } else { high = middle; }
  }
  while !true { low = 0; }
  return low < size(items) && items[low] == wanted;
}
fn main() -> text {
  let items = sorted([31, 4, 15, 9, 26, 5]);
  return show(items[0]) ++ ' ' ++ show(contains(items, 26)) ++ ' ' ++ show(contains(items, 8));
}
`;

// ---- The driver ----

const SOURCES = [PRIMES, QUEENS, DISTANCE, CALENDAR, MATRICES, ORDERING];
const RESULTS = [
  "1*2*2*2*2*3*3*5*5*7", "0 ways", "distance 1", "Sun Wed true", "55", "4 true false"
];

function mix(hash, value) {
  return (hash * 31 + value) % 1000003;
}

function build(source, expected, hash) {
  const tidied = new Parser(source).program().show();
  const program = new Parser(tidied).program();
  program.check();
  program.fold();
  hash = mix(hash, tidied.length);
  hash = mix(hash, program.show().length);
  hash = mix(hash, program.compile());

  const machine = new Machine();
  if (program.interpret() !== expected) throw "The tree walker did not give " + expected;
  if (machine.run(program.main) !== expected) throw "The machine did not give " + expected;
  return mix(hash, machine.steps);
}

function run(size) {
  let hash = 0;
  for (let pass = 0; pass < size; pass++) {
    for (let i = 0; i < SOURCES.length; i++) hash = build(SOURCES[i], RESULTS[i], hash);
  }
  return hash;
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
