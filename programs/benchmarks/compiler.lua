-- A whole tool chain for Pebble, a small typed language: a large program with a flat profile and
-- polymorphic calls, where the time that a JIT spends compiling decides the result.
--
-- Each of six Pebble programs is scanned, parsed, printed, parsed again, type-checked and folded.
-- It then runs twice, by walking its tree and as code for a stack machine, and the two must agree.
-- SIZE is the number of passes over the six, and the checksum mixes what each stage produces.

local floor = math.floor
local byte, sub = string.byte, string.sub
local concat = table.concat

-- A class is the metatable of its instances, and starts with a copy of its parent's methods.
local function class(parent)
  local methods = {}
  for name, method in pairs(parent or {}) do methods[name] = method end
  methods.__index = methods
  return methods
end

local function filled(count, value)
  local list = {}
  for i = 1, count do list[i] = value end
  return list
end

local NEWLINE = "\n"

local function fail(line, message)
  error("Line " .. tostring(line) .. ": " .. message, 0)
end

local function setOf(items)
  local members = {}
  for i = 1, #items do members[items[i]] = true end
  return members
end

-- ---- Scanning ----

local KEYWORDS = setOf({
  "fn", "let", "if", "else", "while", "for", "in", "return", "true", "false"
})
local DIGRAPHS = setOf({"==", "!=", "<=", ">=", "&&", "||", "..", "++", "->"})

-- The kind of a keyword or a punctuation mark is its text.
local Token = class()

function Token.new(kind, text, line)
  return setmetatable({kind = kind, text = text, line = line}, Token)
end

local function isDigit(code)
  return code >= 48 and code <= 57
end

local function isLetter(code)
  return (code >= 97 and code <= 122) or (code >= 65 and code <= 90) or code == 95
end

local Scanner = class()

function Scanner.new(source)
  return setmetatable({source = source, position = 1, line = 1}, Scanner)
end

-- The byte that lies some way ahead, or 0 past the end.
function Scanner:peek(ahead)
  return byte(self.source, self.position + ahead) or 0
end

function Scanner:textFrom(start)
  return sub(self.source, start, self.position - 1)
end

-- Skips spaces, line ends and comments, which start with #.
function Scanner:skipSpace()
  local code = self:peek(0)
  while code == 32 or code == 10 or code == 35 do
    if code == 10 then self.line = self.line + 1 end
    self.position = self.position + 1
    if code == 35 then
      while self:peek(0) ~= 10 and self:peek(0) ~= 0 do self.position = self.position + 1 end
    end
    code = self:peek(0)
  end
end

function Scanner:number(start)
  while isDigit(self:peek(0)) do self.position = self.position + 1 end
  return Token.new("number", self:textFrom(start), self.line)
end

function Scanner:word(start)
  while isLetter(self:peek(0)) or isDigit(self:peek(0)) do self.position = self.position + 1 end
  local text = self:textFrom(start)
  if KEYWORDS[text] ~= nil then return Token.new(text, text, self.line) end
  return Token.new("name", text, self.line)
end

-- Strings are in single quotes, and have no escapes.
function Scanner:string(start)
  self.position = self.position + 1
  while self:peek(0) ~= 39 do
    if self:peek(0) == 0 then fail(self.line, "unfinished string") end
    self.position = self.position + 1
  end
  local text = self:textFrom(start + 1)
  self.position = self.position + 1
  return Token.new("string", text, self.line)
end

function Scanner:punctuation(start)
  local isDigraph = self:peek(1) ~= 0 and DIGRAPHS[sub(self.source, start, start + 2 - 1)] ~= nil
  self.position = self.position + 1
  if isDigraph then self.position = self.position + 1 end
  local text = self:textFrom(start)
  return Token.new(text, text, self.line)
end

function Scanner:nextToken()
  self:skipSpace()
  local code = self:peek(0)
  if code == 0 then return Token.new("eof", "the end", self.line) end
  if isDigit(code) then return self:number(self.position) end
  if isLetter(code) then return self:word(self.position) end
  if code == 39 then return self:string(self.position) end
  return self:punctuation(self.position)
end

-- ---- Types and scopes ----

local SimpleType = class()

function SimpleType.new(name)
  return setmetatable({name = name}, SimpleType)
end

function SimpleType:show()
  return self.name
end

function SimpleType:equals(other)
  return self == other
end

function SimpleType:itemType()
  return nil
end

local ListType = class()

function ListType.new(item)
  return setmetatable({item = item}, ListType)
end

function ListType:show()
  return "[" .. self.item:show() .. "]"
end

function ListType:equals(other)
  return other:itemType() ~= nil and self.item:equals(other:itemType())
end

function ListType:itemType()
  return self.item
end

local INT = SimpleType.new("int")
local BOOL = SimpleType.new("bool")
local TEXT = SimpleType.new("text")

local function expectType(line, actual, wanted)
  if not wanted:equals(actual) then
    fail(line, "expected " .. wanted:show() .. ", not " .. actual:show())
  end
end

local function expectList(line, actual)
  if actual:itemType() == nil then fail(line, "expected a list, not " .. actual:show()) end
  return actual:itemType()
end

-- A parameter or a variable. The checker gives it a slot in its function's frame.
local Binding = class()

function Binding.new(name, type)
  return setmetatable({name = name, type = type, slot = 1}, Binding)
end

local Scope = class()

function Scope.new(outer)
  return setmetatable({outer = outer, bindings = {}}, Scope)
end

function Scope:lookUp(name, line)
  local binding = self.bindings[name]
  if binding ~= nil then return binding end
  if self.outer == nil then fail(line, "no variable " .. name) end
  return self.outer:lookUp(name, line)
end

-- What type checking needs to know of the function that it is in.
local Checker = class()

function Checker.new(callables, resultType)
  return setmetatable({
    callables = callables,
    resultType = resultType,
    scope = Scope.new(nil),
    slotCount = 0,
  }, Checker)
end

function Checker:enter()
  self.scope = Scope.new(self.scope)
end

function Checker:leave()
  self.scope = self.scope.outer
end

function Checker:newSlot()
  self.slotCount = self.slotCount + 1
  return self.slotCount
end

function Checker:declare(binding, line)
  if self.scope.bindings[binding.name] ~= nil then
    fail(line, binding.name .. " is declared twice")
  end
  self.scope.bindings[binding.name] = binding
  binding.slot = self:newSlot()
  return binding.slot
end

function Checker:expect(expression, wanted)
  expectType(expression.line, expression:check(self), wanted)
end

-- ---- Operators ----

local Operator = class()

function Operator.new(symbol, precedence, operandType, resultType)
  return setmetatable({
    symbol = symbol,
    precedence = precedence,
    operandType = operandType,
    resultType = resultType,
  }, Operator)
end

function Operator:check(line, left, right)
  expectType(line, left, self.operandType)
  expectType(line, right, self.operandType)
  return self.resultType
end

-- Whether `x operator value` is always x.
function Operator:isIdentity(value)
  return false
end

local Add = class(Operator)

function Add.new(symbol, precedence, operandType, resultType)
  return setmetatable(Operator.new(symbol, precedence, operandType, resultType), Add)
end

function Add:apply(a, b)
  return a + b
end

function Add:isIdentity(value)
  return value == 0
end

local Subtract = class(Operator)

function Subtract.new(symbol, precedence, operandType, resultType)
  return setmetatable(Operator.new(symbol, precedence, operandType, resultType), Subtract)
end

function Subtract:apply(a, b)
  return a - b
end

function Subtract:isIdentity(value)
  return value == 0
end

local Multiply = class(Operator)

function Multiply.new(symbol, precedence, operandType, resultType)
  return setmetatable(Operator.new(symbol, precedence, operandType, resultType), Multiply)
end

function Multiply:apply(a, b)
  return a * b
end

function Multiply:isIdentity(value)
  return value == 1
end

local Divide = class(Operator)

function Divide.new(symbol, precedence, operandType, resultType)
  return setmetatable(Operator.new(symbol, precedence, operandType, resultType), Divide)
end

function Divide:apply(a, b)
  return floor(a / b)
end

function Divide:isIdentity(value)
  return value == 1
end

local Remainder = class(Operator)

function Remainder.new(symbol, precedence, operandType, resultType)
  return setmetatable(Operator.new(symbol, precedence, operandType, resultType), Remainder)
end

function Remainder:apply(a, b)
  return a % b
end

local Join = class(Operator)

function Join.new(symbol, precedence, operandType, resultType)
  return setmetatable(Operator.new(symbol, precedence, operandType, resultType), Join)
end

function Join:apply(a, b)
  return a .. b
end

function Join:isIdentity(value)
  return value == ""
end

local Less = class(Operator)

function Less.new(symbol, precedence, operandType, resultType)
  return setmetatable(Operator.new(symbol, precedence, operandType, resultType), Less)
end

function Less:apply(a, b)
  return a < b
end

local AtMost = class(Operator)

function AtMost.new(symbol, precedence, operandType, resultType)
  return setmetatable(Operator.new(symbol, precedence, operandType, resultType), AtMost)
end

function AtMost:apply(a, b)
  return a <= b
end

local Greater = class(Operator)

function Greater.new(symbol, precedence, operandType, resultType)
  return setmetatable(Operator.new(symbol, precedence, operandType, resultType), Greater)
end

function Greater:apply(a, b)
  return a > b
end

local AtLeast = class(Operator)

function AtLeast.new(symbol, precedence, operandType, resultType)
  return setmetatable(Operator.new(symbol, precedence, operandType, resultType), AtLeast)
end

function AtLeast:apply(a, b)
  return a >= b
end

-- Equality takes any two values of one type.
local Equal = class(Operator)

function Equal.new(symbol, precedence, operandType, resultType)
  return setmetatable(Operator.new(symbol, precedence, operandType, resultType), Equal)
end

function Equal:check(line, left, right)
  expectType(line, right, left)
  return BOOL
end

function Equal:apply(a, b)
  return a == b
end

local Unequal = class(Equal)

function Unequal.new(symbol, precedence, operandType, resultType)
  return setmetatable(Equal.new(symbol, precedence, operandType, resultType), Unequal)
end

function Unequal:apply(a, b)
  return a ~= b
end

local function bySymbol(operators)
  local index = {}
  for i = 1, #operators do index[operators[i].symbol] = operators[i] end
  return index
end

local OPERATORS = bySymbol({
  Equal.new("==", 3, nil, BOOL),
  Unequal.new("!=", 3, nil, BOOL),
  Less.new("<", 4, INT, BOOL),
  AtMost.new("<=", 4, INT, BOOL),
  Greater.new(">", 4, INT, BOOL),
  AtLeast.new(">=", 4, INT, BOOL),
  Join.new("++", 5, TEXT, TEXT),
  Add.new("+", 6, INT, INT),
  Subtract.new("-", 6, INT, INT),
  Multiply.new("*", 7, INT, INT),
  Divide.new("/", 7, INT, INT),
  Remainder.new("%", 7, INT, INT)
})

-- The precedences of everything else.
local OR_LEVEL = 1
local AND_LEVEL = 2
local LOWEST_OPERATOR_LEVEL = 3
local PREFIX_LEVEL = 8
local ATOM_LEVEL = 9

-- ---- The stack machine ----

-- The place to go back to after a call.
local Activation = class()

function Activation.new(code, pc, frame, caller)
  return setmetatable({code = code, pc = pc, frame = frame, caller = caller}, Activation)
end

local Machine = class()

function Machine.new()
  return setmetatable({
    stack = filled(64, 0),
    top = 0,
    code = nil,
    pc = 1,
    frame = nil,
    caller = nil,
    steps = 0,
  }, Machine)
end

function Machine:put(value)
  self.top = self.top + 1
  self.stack[self.top] = value
end

function Machine:take()
  self.top = self.top - 1
  return self.stack[self.top + 1]
end

-- Moves the top values into the first places of a new list.
function Machine:takeList(count, length)
  local values = filled(length, 0)
  for i = count, 1, -1 do values[i] = self:take() end
  return values
end

function Machine:enter(callee, count)
  self.caller = Activation.new(self.code, self.pc, self.frame, self.caller)
  self.frame = self:takeList(count, callee.slotCount)
  self.code = callee.code
  self.pc = 1
end

function Machine:leave()
  local caller = self.caller
  self.code = caller.code
  self.pc = caller.pc
  self.frame = caller.frame
  self.caller = caller.caller
end

function Machine:run(main)
  self:enter(main, 0)
  while self.code ~= nil do
    local instruction = self.code[self.pc]
    self.pc = self.pc + 1
    self.steps = self.steps + 1
    instruction:execute(self)
  end
  return self:take()
end

local Instruction = class()

-- For an instruction that only pushes a value: one that applies an operator to it instead.
function Instruction:fusedWith(operator)
  return nil
end

local ApplyToConstant = class(Instruction)

function ApplyToConstant.new(operator, value)
  return setmetatable({operator = operator, value = value}, ApplyToConstant)
end

function ApplyToConstant:execute(machine)
  machine:put(self.operator:apply(machine:take(), self.value))
end

local ApplyToSlot = class(Instruction)

function ApplyToSlot.new(operator, slot)
  return setmetatable({operator = operator, slot = slot}, ApplyToSlot)
end

function ApplyToSlot:execute(machine)
  machine:put(self.operator:apply(machine:take(), machine.frame[self.slot]))
end

local ApplyOperator = class(Instruction)

function ApplyOperator.new(operator)
  return setmetatable({operator = operator}, ApplyOperator)
end

function ApplyOperator:execute(machine)
  local right = machine:take()
  machine:put(self.operator:apply(machine:take(), right))
end

local PushConstant = class(Instruction)

function PushConstant.new(value)
  return setmetatable({value = value}, PushConstant)
end

function PushConstant:fusedWith(operator)
  return ApplyToConstant.new(operator, self.value)
end

function PushConstant:execute(machine)
  machine:put(self.value)
end

local LoadSlot = class(Instruction)

function LoadSlot.new(slot)
  return setmetatable({slot = slot}, LoadSlot)
end

function LoadSlot:fusedWith(operator)
  return ApplyToSlot.new(operator, self.slot)
end

function LoadSlot:execute(machine)
  machine:put(machine.frame[self.slot])
end

local StoreSlot = class(Instruction)

function StoreSlot.new(slot)
  return setmetatable({slot = slot}, StoreSlot)
end

function StoreSlot:execute(machine)
  machine.frame[self.slot] = machine:take()
end

local Drop = class(Instruction)

function Drop.new()
  return setmetatable({}, Drop)
end

function Drop:execute(machine)
  machine:take()
end

local Invert = class(Instruction)

function Invert.new()
  return setmetatable({}, Invert)
end

function Invert:execute(machine)
  machine:put(not machine:take())
end

local MakeList = class(Instruction)

function MakeList.new(count)
  return setmetatable({count = count}, MakeList)
end

function MakeList:execute(machine)
  machine:put(machine:takeList(self.count, self.count))
end

-- Gives a Pebble index, which counts from 0, as one of this language.
local function checkIndex(items, index, line)
  if index < 0 or index >= #items then
    fail(line, "index " .. tostring(index) .. " is out of range")
  end
  return index + 1
end

local LoadItem = class(Instruction)

function LoadItem.new(line)
  return setmetatable({line = line}, LoadItem)
end

function LoadItem:execute(machine)
  local index = machine:take()
  local items = machine:take()
  machine:put(items[checkIndex(items, index, self.line)])
end

local StoreItem = class(Instruction)

function StoreItem.new(line)
  return setmetatable({line = line}, StoreItem)
end

function StoreItem:execute(machine)
  local index = machine:take()
  local items = machine:take()
  items[checkIndex(items, index, self.line)] = machine:take()
end

local Label = class()

function Label.new()
  return setmetatable({pc = 1}, Label)
end

local Jump = class(Instruction)

function Jump.new(label)
  return setmetatable({label = label}, Jump)
end

function Jump:execute(machine)
  machine.pc = self.label.pc
end

local JumpIf = class(Instruction)

function JumpIf.new(wanted, label)
  return setmetatable({wanted = wanted, label = label}, JumpIf)
end

function JumpIf:execute(machine)
  if machine:take() == self.wanted then machine.pc = self.label.pc end
end

-- Counts a `for` loop's variable up, and goes round again if it is below the limit.
local Iterate = class(Instruction)

function Iterate.new(slot, limitSlot, label)
  return setmetatable({slot = slot, limitSlot = limitSlot, label = label}, Iterate)
end

function Iterate:execute(machine)
  local frame = machine.frame
  frame[self.slot] = frame[self.slot] + 1
  if frame[self.slot] < frame[self.limitSlot] then machine.pc = self.label.pc end
end

local Invoke = class(Instruction)

function Invoke.new(callee, count)
  return setmetatable({callee = callee, count = count}, Invoke)
end

function Invoke:execute(machine)
  self.callee:start(machine, self.count)
end

local Leave = class(Instruction)

function Leave.new()
  return setmetatable({}, Leave)
end

function Leave:execute(machine)
  machine:leave()
end

local Emitter = class()

function Emitter.new()
  return setmetatable({code = {}, lastLabelled = -1}, Emitter)
end

function Emitter:emit(instruction)
  self.code[#self.code + 1] = instruction
end

function Emitter:place(label)
  label.pc = #self.code + 1
  self.lastLabelled = #self.code
end

-- Fuses an operator with the instruction before it, unless a jump lands between the two.
function Emitter:emitOperator(operator)
  local last = #self.code
  local fused = nil
  if self.lastLabelled ~= #self.code then fused = self.code[last]:fusedWith(operator) end
  if fused == nil then
    self:emit(ApplyOperator.new(operator))
  else
    self.code[last] = fused
  end
end

-- ---- Expressions ----
--
-- Each has the same five methods: `show` gives its source text, `check` its type, `fold` a simpler
-- expression that means the same, `evaluate` its value, and `compile` emits its instructions.

local Expression = class()

function Expression:precedence()
  return ATOM_LEVEL
end

function Expression:isConstant()
  return false
end

function Expression:isAssignable()
  return false
end

function Expression:fold()
  return self
end

-- The source text, in brackets if it would otherwise bind too loosely.
function Expression:showAt(level)
  if self:precedence() < level then return "(" .. self:show() .. ")" end
  return self:show()
end

-- Emits a jump that is taken when the value is the wanted boolean.
function Expression:compileBranch(emitter, wanted, label)
  self:compile(emitter)
  emitter:emit(JumpIf.new(wanted, label))
end

local function showAll(nodes)
  local texts = {}
  for i = 1, #nodes do texts[#texts + 1] = nodes[i]:show() end
  return concat(texts, ", ")
end

local function foldAll(nodes)
  for i = 1, #nodes do nodes[i] = nodes[i]:fold() end
end

local function evaluateAll(nodes, frame, length)
  local values = filled(length, 0)
  for i = 1, #nodes do values[i] = nodes[i]:evaluate(frame) end
  return values
end

local function compileAll(nodes, emitter)
  for i = 1, #nodes do nodes[i]:compile(emitter) end
end

local Literal = class(Expression)

function Literal.new(line, type, value)
  return setmetatable({line = line, type = type, value = value}, Literal)
end

function Literal:isConstant()
  return true
end

function Literal:show()
  if self.type == TEXT then return "'" .. self.value .. "'" end
  return tostring(self.value)
end

function Literal:check(checker)
  return self.type
end

function Literal:evaluate(frame)
  return self.value
end

function Literal:compile(emitter)
  emitter:emit(PushConstant.new(self.value))
end

local Variable = class(Expression)

function Variable.new(line, name)
  return setmetatable({line = line, name = name, slot = 1}, Variable)
end

function Variable:isAssignable()
  return true
end

function Variable:show()
  return self.name
end

function Variable:check(checker)
  local binding = checker.scope:lookUp(self.name, self.line)
  self.slot = binding.slot
  return binding.type
end

function Variable:evaluate(frame)
  return frame[self.slot]
end

function Variable:assign(frame, value)
  frame[self.slot] = value
end

function Variable:compile(emitter)
  emitter:emit(LoadSlot.new(self.slot))
end

function Variable:compileAssign(emitter)
  emitter:emit(StoreSlot.new(self.slot))
end

local ListLiteral = class(Expression)

function ListLiteral.new(line, items)
  return setmetatable({line = line, items = items}, ListLiteral)
end

function ListLiteral:show()
  return "[" .. showAll(self.items) .. "]"
end

function ListLiteral:check(checker)
  if #self.items == 0 then fail(self.line, "an empty list has no type") end
  local itemType = self.items[1]:check(checker)
  for i = 2, #self.items do checker:expect(self.items[i], itemType) end
  return ListType.new(itemType)
end

function ListLiteral:fold()
  foldAll(self.items)
  return self
end

function ListLiteral:evaluate(frame)
  return evaluateAll(self.items, frame, #self.items)
end

function ListLiteral:compile(emitter)
  compileAll(self.items, emitter)
  emitter:emit(MakeList.new(#self.items))
end

local Subscript = class(Expression)

function Subscript.new(line, list, index)
  return setmetatable({line = line, list = list, index = index}, Subscript)
end

function Subscript:isAssignable()
  return true
end

function Subscript:show()
  return self.list:showAt(ATOM_LEVEL) .. "[" .. self.index:show() .. "]"
end

function Subscript:check(checker)
  checker:expect(self.index, INT)
  return expectList(self.line, self.list:check(checker))
end

function Subscript:fold()
  self.list = self.list:fold()
  self.index = self.index:fold()
  return self
end

function Subscript:evaluate(frame)
  local items = self.list:evaluate(frame)
  return items[checkIndex(items, self.index:evaluate(frame), self.line)]
end

function Subscript:assign(frame, value)
  local items = self.list:evaluate(frame)
  items[checkIndex(items, self.index:evaluate(frame), self.line)] = value
end

function Subscript:compile(emitter)
  self.list:compile(emitter)
  self.index:compile(emitter)
  emitter:emit(LoadItem.new(self.line))
end

function Subscript:compileAssign(emitter)
  self.list:compile(emitter)
  self.index:compile(emitter)
  emitter:emit(StoreItem.new(self.line))
end

local Negation = class(Expression)

function Negation.new(line, operand)
  return setmetatable({line = line, operand = operand}, Negation)
end

function Negation:precedence()
  return PREFIX_LEVEL
end

function Negation:show()
  return "!" .. self.operand:showAt(PREFIX_LEVEL)
end

function Negation:check(checker)
  checker:expect(self.operand, BOOL)
  return BOOL
end

function Negation:fold()
  self.operand = self.operand:fold()
  if self.operand:isConstant() then return Literal.new(self.line, BOOL, not self.operand.value) end
  return self
end

function Negation:evaluate(frame)
  return not self.operand:evaluate(frame)
end

function Negation:compile(emitter)
  self.operand:compile(emitter)
  emitter:emit(Invert.new())
end

function Negation:compileBranch(emitter, wanted, label)
  self.operand:compileBranch(emitter, not wanted, label)
end

local Binary = class(Expression)

function Binary.new(line, operator, left, right)
  return setmetatable({
    line = line,
    operator = operator,
    left = left,
    right = right,
  }, Binary)
end

function Binary:precedence()
  return self.operator.precedence
end

function Binary:show()
  local level = self:precedence()
  local left = self.left:showAt(level)
  return left .. " " .. self.operator.symbol .. " " .. self.right:showAt(level + 1)
end

function Binary:check(checker)
  local left = self.left:check(checker)
  return self.operator:check(self.line, left, self.right:check(checker))
end

function Binary:fold()
  local operator = self.operator
  self.left = self.left:fold()
  self.right = self.right:fold()
  if not self.right:isConstant() then return self end
  if self.left:isConstant() then
    return Literal.new(self.line, operator.resultType, self:evaluate(nil))
  end
  if operator:isIdentity(self.right.value) then return self.left end
  return self
end

function Binary:evaluate(frame)
  return self.operator:apply(self.left:evaluate(frame), self.right:evaluate(frame))
end

function Binary:compile(emitter)
  self.left:compile(emitter)
  self.right:compile(emitter)
  emitter:emitOperator(self.operator)
end

-- `||` or `&&`. The right side is skipped when the left is `decisive`: true or false in turn.
local Logical = class(Expression)

function Logical.new(line, decisive, left, right)
  return setmetatable({
    line = line,
    decisive = decisive,
    left = left,
    right = right,
  }, Logical)
end

function Logical:precedence()
  if self.decisive then return OR_LEVEL end
  return AND_LEVEL
end

function Logical:show()
  local symbol = " && "
  if self.decisive then symbol = " || " end
  local level = self:precedence()
  return self.left:showAt(level) .. symbol .. self.right:showAt(level + 1)
end

function Logical:check(checker)
  checker:expect(self.left, BOOL)
  checker:expect(self.right, BOOL)
  return BOOL
end

function Logical:fold()
  self.left = self.left:fold()
  self.right = self.right:fold()
  if not self.left:isConstant() then return self end
  if self.left.value == self.decisive then return self.left end
  return self.right
end

function Logical:evaluate(frame)
  if self.left:evaluate(frame) == self.decisive then return self.decisive end
  return self.right:evaluate(frame)
end

function Logical:compile(emitter)
  local decided = Label.new()
  local done = Label.new()
  self.left:compileBranch(emitter, self.decisive, decided)
  self.right:compile(emitter)
  emitter:emit(Jump.new(done))
  emitter:place(decided)
  emitter:emit(PushConstant.new(self.decisive))
  emitter:place(done)
end

function Logical:compileBranch(emitter, wanted, label)
  local skip = Label.new()
  if wanted == self.decisive then
    self.left:compileBranch(emitter, self.decisive, label)
  else
    self.left:compileBranch(emitter, self.decisive, skip)
  end
  self.right:compileBranch(emitter, wanted, label)
  emitter:place(skip)
end

local Call = class(Expression)

function Call.new(line, name, operands)
  return setmetatable({
    line = line,
    name = name,
    operands = operands,
    callee = nil,
  }, Call)
end

function Call:show()
  return self.name .. "(" .. showAll(self.operands) .. ")"
end

function Call:check(checker)
  self.callee = checker.callables[self.name]
  if self.callee == nil then fail(self.line, "no function " .. self.name) end
  if #self.operands ~= self.callee.arity then fail(self.line, "wrong number of arguments") end
  local types = {}
  for i = 1, #self.operands do types[#types + 1] = self.operands[i]:check(checker) end
  return self.callee:checkCall(self.line, types)
end

function Call:fold()
  foldAll(self.operands)
  return self
end

function Call:evaluate(frame)
  return self.callee:call(evaluateAll(self.operands, frame, self.callee.slotCount))
end

function Call:compile(emitter)
  compileAll(self.operands, emitter)
  emitter:emit(Invoke.new(self.callee, #self.operands))
end

-- ---- Statements ----
--
-- These have `write` in place of `show`, and `execute` in place of `evaluate`. It gives the
-- function's result if the statement returned, and nil if not.

local Printer = class()

function Printer.new()
  return setmetatable({lines = {}, indent = ""}, Printer)
end

function Printer:line(text)
  self.lines[#self.lines + 1] = self.indent .. text
end

function Printer:block(heading, body)
  local outer = self.indent
  self:line(heading .. " {")
  self.indent = outer .. "  "
  body:write(self)
  self.indent = outer
  self:line("}")
end

local Statement = class()

function Statement:alwaysReturns()
  return false
end

local Block = class(Statement)

function Block.new(statements)
  return setmetatable({statements = statements}, Block)
end

function Block:alwaysReturns()
  for i = 1, #self.statements do
    if self.statements[i]:alwaysReturns() then return true end
  end
  return false
end

function Block:write(printer)
  for i = 1, #self.statements do self.statements[i]:write(printer) end
end

function Block:check(checker)
  checker:enter()
  for i = 1, #self.statements do self.statements[i]:check(checker) end
  checker:leave()
end

-- Also drops whatever follows a return.
function Block:fold()
  local reached = {}
  for i = 1, #self.statements do
    local statement = self.statements[i]:fold()
    reached[#reached + 1] = statement
    if statement:alwaysReturns() then break end
  end
  return Block.new(reached)
end

function Block:execute(frame)
  for i = 1, #self.statements do
    local result = self.statements[i]:execute(frame)
    if result ~= nil then return result end
  end
  return nil
end

function Block:compile(emitter)
  compileAll(self.statements, emitter)
end

local Declaration = class(Statement)

function Declaration.new(line, name, value)
  return setmetatable({line = line, name = name, value = value, slot = 1}, Declaration)
end

function Declaration:write(printer)
  printer:line("let " .. self.name .. " = " .. self.value:show() .. ";")
end

function Declaration:check(checker)
  self.slot = checker:declare(Binding.new(self.name, self.value:check(checker)), self.line)
end

function Declaration:fold()
  self.value = self.value:fold()
  return self
end

function Declaration:execute(frame)
  frame[self.slot] = self.value:evaluate(frame)
  return nil
end

function Declaration:compile(emitter)
  self.value:compile(emitter)
  emitter:emit(StoreSlot.new(self.slot))
end

local Assignment = class(Statement)

function Assignment.new(target, value)
  return setmetatable({target = target, value = value}, Assignment)
end

function Assignment:write(printer)
  printer:line(self.target:show() .. " = " .. self.value:show() .. ";")
end

function Assignment:check(checker)
  checker:expect(self.value, self.target:check(checker))
end

function Assignment:fold()
  return Assignment.new(self.target:fold(), self.value:fold())
end

function Assignment:execute(frame)
  self.target:assign(frame, self.value:evaluate(frame))
  return nil
end

function Assignment:compile(emitter)
  self.value:compile(emitter)
  self.target:compileAssign(emitter)
end

-- An expression that is there for its effect.
local Effect = class(Statement)

function Effect.new(value)
  return setmetatable({value = value}, Effect)
end

function Effect:write(printer)
  printer:line(self.value:show() .. ";")
end

function Effect:check(checker)
  self.value:check(checker)
end

function Effect:fold()
  return Effect.new(self.value:fold())
end

function Effect:execute(frame)
  self.value:evaluate(frame)
  return nil
end

function Effect:compile(emitter)
  self.value:compile(emitter)
  emitter:emit(Drop.new())
end

local Return = class(Statement)

function Return.new(value)
  return setmetatable({value = value}, Return)
end

function Return:alwaysReturns()
  return true
end

function Return:write(printer)
  printer:line("return " .. self.value:show() .. ";")
end

function Return:check(checker)
  checker:expect(self.value, checker.resultType)
end

function Return:fold()
  return Return.new(self.value:fold())
end

function Return:execute(frame)
  return self.value:evaluate(frame)
end

function Return:compile(emitter)
  self.value:compile(emitter)
  emitter:emit(Leave.new())
end

-- A missing `else` is an empty block.
local If = class(Statement)

function If.new(condition, body, otherwise)
  return setmetatable({condition = condition, body = body, otherwise = otherwise}, If)
end

function If:alwaysReturns()
  return self.body:alwaysReturns() and self.otherwise:alwaysReturns()
end

function If:hasElse()
  return #self.otherwise.statements > 0
end

function If:write(printer)
  printer:block("if " .. self.condition:show(), self.body)
  if self:hasElse() then printer:block("else", self.otherwise) end
end

function If:check(checker)
  checker:expect(self.condition, BOOL)
  self.body:check(checker)
  self.otherwise:check(checker)
end

function If:fold()
  local condition = self.condition:fold()
  if not condition:isConstant() then
    return If.new(condition, self.body:fold(), self.otherwise:fold())
  end
  if condition.value then return self.body:fold() end
  return self.otherwise:fold()
end

function If:execute(frame)
  if self.condition:evaluate(frame) then return self.body:execute(frame) end
  return self.otherwise:execute(frame)
end

function If:compile(emitter)
  local otherwise = Label.new()
  local done = Label.new()
  self.condition:compileBranch(emitter, false, otherwise)
  self.body:compile(emitter)
  if self:hasElse() and not self.body:alwaysReturns() then emitter:emit(Jump.new(done)) end
  emitter:place(otherwise)
  self.otherwise:compile(emitter)
  emitter:place(done)
end

local While = class(Statement)

function While.new(condition, body)
  return setmetatable({condition = condition, body = body}, While)
end

function While:write(printer)
  printer:block("while " .. self.condition:show(), self.body)
end

function While:check(checker)
  checker:expect(self.condition, BOOL)
  self.body:check(checker)
end

function While:fold()
  local condition = self.condition:fold()
  if condition:isConstant() and not condition.value then return Block.new({}) end
  return While.new(condition, self.body:fold())
end

function While:execute(frame)
  while self.condition:evaluate(frame) do
    local result = self.body:execute(frame)
    if result ~= nil then return result end
  end
  return nil
end

-- The test comes last, so that each turn takes one jump.
function While:compile(emitter)
  local top = Label.new()
  local test = Label.new()
  emitter:emit(Jump.new(test))
  emitter:place(top)
  self.body:compile(emitter)
  emitter:place(test)
  self.condition:compileBranch(emitter, true, top)
end

-- `for i in low..limit` leaves out the limit, which it works out once.
local For = class(Statement)

function For.new(line, name, low, limit, body)
  return setmetatable({
    line = line,
    name = name,
    low = low,
    limit = limit,
    body = body,
    slot = 1,
    limitSlot = 1,
  }, For)
end

function For:write(printer)
  local range = self.low:show() .. ".." .. self.limit:show()
  printer:block("for " .. self.name .. " in " .. range, self.body)
end

function For:check(checker)
  checker:expect(self.low, INT)
  checker:expect(self.limit, INT)
  checker:enter()
  self.slot = checker:declare(Binding.new(self.name, INT), self.line)
  self.limitSlot = checker:newSlot()
  self.body:check(checker)
  checker:leave()
end

function For:fold()
  self.low = self.low:fold()
  self.limit = self.limit:fold()
  self.body = self.body:fold()
  return self
end

function For:execute(frame)
  frame[self.slot] = self.low:evaluate(frame)
  local limit = self.limit:evaluate(frame)
  while frame[self.slot] < limit do
    local result = self.body:execute(frame)
    if result ~= nil then return result end
    frame[self.slot] = frame[self.slot] + 1
  end
  return nil
end

function For:compile(emitter)
  local top = Label.new()
  local done = Label.new()
  self.low:compile(emitter)
  emitter:emit(StoreSlot.new(self.slot))
  self.limit:compile(emitter)
  emitter:emit(StoreSlot.new(self.limitSlot))
  emitter:emit(LoadSlot.new(self.slot))
  emitter:emit(LoadSlot.new(self.limitSlot))
  emitter:emitOperator(OPERATORS["<"])
  emitter:emit(JumpIf.new(false, done))
  emitter:place(top)
  self.body:compile(emitter)
  emitter:emit(Iterate.new(self.slot, self.limitSlot, top))
  emitter:place(done)
end

-- ---- Functions ----
--
-- The tree walker uses `call`, and the stack machine `start`.

local Definition = class()

function Definition.new(line, name, parameters, resultType, body)
  return setmetatable({
    line = line,
    name = name,
    parameters = parameters,
    resultType = resultType,
    body = body,
    arity = #parameters,
    slotCount = 0,
    code = nil,
  }, Definition)
end

function Definition:write(printer)
  local texts = {}
  for i = 1, self.arity do
    local parameter = self.parameters[i]
    texts[#texts + 1] = parameter.name .. ": " .. parameter.type:show()
  end
  local signature = "(" .. concat(texts, ", ") .. ") -> " .. self.resultType:show()
  printer:block("fn " .. self.name .. signature, self.body)
end

function Definition:check(callables)
  local checker = Checker.new(callables, self.resultType)
  for i = 1, self.arity do checker:declare(self.parameters[i], self.line) end
  self.body:check(checker)
  if not self.body:alwaysReturns() then fail(self.line, self.name .. " may not return") end
  self.slotCount = checker.slotCount
end

function Definition:checkCall(line, types)
  for i = 1, self.arity do expectType(line, types[i], self.parameters[i].type) end
  return self.resultType
end

function Definition:fold()
  self.body = self.body:fold()
  return self
end

function Definition:compile()
  local emitter = Emitter.new()
  self.body:compile(emitter)
  self.code = emitter.code
end

function Definition:call(frame)
  return self.body:execute(frame)
end

function Definition:start(machine, count)
  machine:enter(self, count)
end

local Builtin = class()

function Builtin.new(name, arity)
  return setmetatable({name = name, arity = arity, slotCount = arity}, Builtin)
end

function Builtin:start(machine, count)
  machine:put(self:call(machine:takeList(count, count)))
end

-- size(list or text)
local SizeOf = class(Builtin)

function SizeOf.new(name, arity)
  return setmetatable(Builtin.new(name, arity), SizeOf)
end

function SizeOf:checkCall(line, types)
  if types[1] ~= TEXT then expectList(line, types[1]) end
  return INT
end

function SizeOf:call(values)
  return #values[1]
end

-- append(list, item) gives the list.
local Append = class(Builtin)

function Append.new(name, arity)
  return setmetatable(Builtin.new(name, arity), Append)
end

function Append:checkCall(line, types)
  expectType(line, types[2], expectList(line, types[1]))
  return types[1]
end

function Append:call(values)
  local items = values[1]
  items[#items + 1] = values[2]
  return items
end

-- fill(count, item)
local Fill = class(Builtin)

function Fill.new(name, arity)
  return setmetatable(Builtin.new(name, arity), Fill)
end

function Fill:checkCall(line, types)
  expectType(line, types[1], INT)
  return ListType.new(types[2])
end

function Fill:call(values)
  return filled(values[1], values[2])
end

-- show(int or bool)
local Show = class(Builtin)

function Show.new(name, arity)
  return setmetatable(Builtin.new(name, arity), Show)
end

function Show:checkCall(line, types)
  if types[1] ~= BOOL then expectType(line, types[1], INT) end
  return TEXT
end

function Show:call(values)
  return tostring(values[1])
end

-- letter(text, index) gives a text of one byte.
local Letter = class(Builtin)

function Letter.new(name, arity)
  return setmetatable(Builtin.new(name, arity), Letter)
end

function Letter:checkCall(line, types)
  expectType(line, types[1], TEXT)
  expectType(line, types[2], INT)
  return TEXT
end

function Letter:call(values)
  local text = values[1]
  local index = checkIndex(text, values[2], 0)
  return sub(text, index, index)
end

local BUILTINS = {
  SizeOf.new("size", 1),
  Append.new("append", 2),
  Fill.new("fill", 2),
  Show.new("show", 1),
  Letter.new("letter", 2)
}

local Program = class()

function Program.new(definitions)
  return setmetatable({definitions = definitions, main = nil}, Program)
end

function Program:show()
  local printer = Printer.new()
  for i = 1, #self.definitions do self.definitions[i]:write(printer) end
  return concat(printer.lines, NEWLINE)
end

function Program:check()
  local callables = {}
  for i = 1, #BUILTINS do callables[BUILTINS[i].name] = BUILTINS[i] end
  for i = 1, #self.definitions do
    local definition = self.definitions[i]
    if callables[definition.name] ~= nil then fail(definition.line, "a name is defined twice") end
    callables[definition.name] = definition
  end
  for i = 1, #self.definitions do self.definitions[i]:check(callables) end
  self.main = callables["main"]
  if self.main == nil then fail(1, "no function main") end
  expectType(self.main.line, self.main.resultType, TEXT)
end

function Program:fold()
  foldAll(self.definitions)
end

-- Gives the number of instructions.
function Program:compile()
  local count = 0
  for i = 1, #self.definitions do
    self.definitions[i]:compile()
    count = count + #self.definitions[i].code
  end
  return count
end

function Program:interpret()
  return self.main:call(filled(self.main.slotCount, 0))
end

-- ---- Parsing ----

local Parser = class()

function Parser.new(source)
  local self = setmetatable({scanner = Scanner.new(source)}, Parser)
  self.token = self.scanner:nextToken()
  return self
end

function Parser:advance()
  local token = self.token
  self.token = self.scanner:nextToken()
  return token
end

function Parser:accept(kind)
  if self.token.kind ~= kind then return false end
  self:advance()
  return true
end

function Parser:expect(kind)
  local token = self:advance()
  if token.kind ~= kind then fail(token.line, "expected " .. kind .. ", not " .. token.text) end
  return token
end

function Parser:program()
  local definitions = {}
  while self.token.kind ~= "eof" do definitions[#definitions + 1] = self:definition() end
  return Program.new(definitions)
end

function Parser:definition()
  local line = self:expect("fn").line
  local name = self:expect("name").text
  local parameters = {}
  self:expect("(")
  while not self:accept(")") do
    if #parameters > 0 then self:expect(",") end
    local parameter = self:expect("name").text
    self:expect(":")
    parameters[#parameters + 1] = Binding.new(parameter, self:type())
  end
  self:expect("->")
  local resultType = self:type()
  return Definition.new(line, name, parameters, resultType, self:block())
end

function Parser:type()
  if self:accept("[") then
    local item = self:type()
    self:expect("]")
    return ListType.new(item)
  end
  local token = self:expect("name")
  if token.text == "int" then return INT end
  if token.text == "bool" then return BOOL end
  if token.text ~= "text" then fail(token.line, "no type " .. token.text) end
  return TEXT
end

function Parser:block()
  local statements = {}
  self:expect("{")
  while not self:accept("}") do statements[#statements + 1] = self:statement() end
  return Block.new(statements)
end

function Parser:statement()
  if self:accept("if") then return self:ifStatement() end
  if self:accept("while") then return self:whileStatement() end
  if self:accept("for") then return self:forStatement() end
  local statement = self:simpleStatement()
  self:expect(";")
  return statement
end

function Parser:ifStatement()
  local condition = self:expression()
  local body = self:block()
  if not self:accept("else") then return If.new(condition, body, Block.new({})) end
  if self:accept("if") then return If.new(condition, body, Block.new({self:ifStatement()})) end
  return If.new(condition, body, self:block())
end

function Parser:whileStatement()
  local condition = self:expression()
  return While.new(condition, self:block())
end

function Parser:forStatement()
  local name = self:expect("name")
  self:expect("in")
  local low = self:expression()
  self:expect("..")
  local limit = self:expression()
  return For.new(name.line, name.text, low, limit, self:block())
end

function Parser:simpleStatement()
  if self:accept("return") then return Return.new(self:expression()) end
  if self:accept("let") then
    local name = self:expect("name")
    self:expect("=")
    return Declaration.new(name.line, name.text, self:expression())
  end
  local target = self:expression()
  if not self:accept("=") then return Effect.new(target) end
  if not target:isAssignable() then fail(target.line, "cannot assign to " .. target:show()) end
  return Assignment.new(target, self:expression())
end

function Parser:expression()
  local left = self:conjunction()
  while self:accept("||") do left = Logical.new(left.line, true, left, self:conjunction()) end
  return left
end

function Parser:conjunction()
  local left = self:binary(LOWEST_OPERATOR_LEVEL)
  while self:accept("&&") do
    left = Logical.new(left.line, false, left, self:binary(LOWEST_OPERATOR_LEVEL))
  end
  return left
end

-- Precedence climbing: takes operators for as long as they bind at least as tightly as `level`.
function Parser:binary(level)
  local left = self:prefix()
  local operator = OPERATORS[self.token.kind]
  while operator ~= nil and operator.precedence >= level do
    local line = self:advance().line
    left = Binary.new(line, operator, left, self:binary(operator.precedence + 1))
    operator = OPERATORS[self.token.kind]
  end
  return left
end

function Parser:prefix()
  local line = self.token.line
  if self:accept("!") then return Negation.new(line, self:prefix()) end
  local operand = self:atom()
  while self:accept("[") do
    operand = Subscript.new(line, operand, self:expression())
    self:expect("]")
  end
  return operand
end

function Parser:expressionsUpTo(closer)
  local expressions = {}
  while not self:accept(closer) do
    if #expressions > 0 then self:expect(",") end
    expressions[#expressions + 1] = self:expression()
  end
  return expressions
end

function Parser:atom()
  local token = self:advance()
  local kind = token.kind
  if kind == "name" then
    if self:accept("(") then return Call.new(token.line, token.text, self:expressionsUpTo(")")) end
    return Variable.new(token.line, token.text)
  end
  if kind == "number" then return Literal.new(token.line, INT, tonumber(token.text)) end
  if kind == "string" then return Literal.new(token.line, TEXT, token.text) end
  if kind == "true" or kind == "false" then
    return Literal.new(token.line, BOOL, kind == "true")
  end
  if kind == "[" then return ListLiteral.new(token.line, self:expressionsUpTo("]")) end
  if kind ~= "(" then fail(token.line, "expected an expression, not " .. token.text) end
  local inner = self:expression()
  self:expect(")")
  return inner
end

-- ---- The Pebble programs ----
--
-- Their inputs are small, so that running them takes about as long as translating them.

local PRIMES = [=[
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
]=]

local QUEENS = [=[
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
]=]

local DISTANCE = [=[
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
]=]

local CALENDAR = [=[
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
]=]

local MATRICES = [=[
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
]=]

local ORDERING = [=[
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
]=]

-- ---- The driver ----

local SOURCES = {PRIMES, QUEENS, DISTANCE, CALENDAR, MATRICES, ORDERING}
local RESULTS = {
  "1*2*2*2*2*3*3*5*5*7", "0 ways", "distance 1", "Sun Wed true", "55", "4 true false"
}

local function mix(hash, value)
  return (hash * 31 + value) % 1000003
end

local function build(source, expected, hash)
  local tidied = Parser.new(source):program():show()
  local program = Parser.new(tidied):program()
  program:check()
  program:fold()
  hash = mix(hash, #tidied)
  hash = mix(hash, #program:show())
  hash = mix(hash, program:compile())

  local machine = Machine.new()
  if program:interpret() ~= expected then error("The tree walker did not give " .. expected, 0) end
  if machine:run(program.main) ~= expected then
    error("The machine did not give " .. expected, 0)
  end
  return mix(hash, machine.steps)
end

local function run(size)
  local hash = 0
  for _ = 1, size do
    for i = 1, #SOURCES do hash = build(SOURCES[i], RESULTS[i], hash) end
  end
  return hash
end

-- Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
local rounds, size = tonumber(arg[1]) or 1, tonumber(arg[2]) or 300
local checksum
for _ = 1, rounds do
  local start = os.clock()
  checksum = run(size)
  io.stderr:write(os.clock() - start, "\n")
end
print(checksum)
