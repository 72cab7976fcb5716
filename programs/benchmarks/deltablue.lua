-- DeltaBlue, the incremental constraint solver of Freeman-Benson, Maloney and Borning: small
-- polymorphic methods over a graph of objects. SIZE is the number of times that it builds and
-- edits two networks, a chain and a projection. The checksum mixes the values that come out.

local floor, min = math.floor, math.min
local remove = table.remove

-- A class is the metatable of its instances, and starts with a copy of its parent's methods.
local function class(parent)
  local methods = {}
  for name, method in pairs(parent or {}) do methods[name] = method end
  methods.__index = methods
  return methods
end

local execute -- Defined below.

-- Strengths. A constraint can take a variable over from a weaker one.
local WEAKEST = 0
local NORMAL = 1
local STRONG_DEFAULT = 2
local PREFERRED = 3
local REQUIRED = 4

local Variable = class()

function Variable.new(value)
  return setmetatable({
    value = value,
    constraints = {},
    determinedBy = nil,
    walkStrength = WEAKEST, -- The weakest constraint upstream, which could give way.
    stay = true, -- Whether the value is constant while a plan runs.
    mark = 0,
  }, Variable)
end

function Variable:detach(constraint)
  local kept = {}
  for i = 1, #self.constraints do
    if self.constraints[i] ~= constraint then kept[#kept + 1] = self.constraints[i] end
  end
  self.constraints = kept
end

-- Adds to a list the satisfied constraints that read this variable.
function Variable:addConsumers(list)
  for i = 1, #self.constraints do
    local constraint = self.constraints[i]
    if constraint ~= self.determinedBy and constraint.satisfied then
      list[#list + 1] = constraint
    end
  end
end

function Variable:isKnown(mark)
  return self.mark == mark or self.stay or self.determinedBy == nil
end

-- While a constraint is satisfied, `execute` computes its output from its inputs.
local Constraint = class()

function Constraint.new(strength, output)
  return setmetatable({strength = strength, output = output, satisfied = false}, Constraint)
end

function Constraint:isEdit()
  return false
end

function Constraint:canTake(variable, mark)
  return variable.mark ~= mark and self.strength > variable.walkStrength
end

-- Asks that a variable keep its value.
local Stay = class(Constraint)

function Stay.new(strength, output)
  return setmetatable(Constraint.new(strength, output), Stay)
end

function Stay:attach()
  self.output.constraints[#self.output.constraints + 1] = self
end

function Stay:detach()
  self.output:detach(self)
end

function Stay:chooseMethod(mark)
  self.satisfied = self:canTake(self.output, mark)
end

function Stay:markInputs(mark) end

function Stay:inputsKnown(mark)
  return true
end

function Stay:recalculate()
  self.output.walkStrength = self.strength
  self.output.stay = not self:isEdit()
end

function Stay:execute() end

-- Marks a variable that the program means to change.
local Edit = class(Stay)

function Edit.new(strength, output)
  return setmetatable(Stay.new(strength, output), Edit)
end

function Edit:isEdit()
  return true
end

-- Keeps two variables equal, by copying in either direction.
local Equality = class(Constraint)

function Equality.new(strength, input, output)
  local self = setmetatable(Constraint.new(strength, output), Equality)
  self.input = input
  return self
end

function Equality:attach()
  self.input.constraints[#self.input.constraints + 1] = self
  self.output.constraints[#self.output.constraints + 1] = self
end

function Equality:detach()
  self.input:detach(self)
  self.output:detach(self)
end

-- Points the constraint at the more weakly held of the variables that are not yet marked.
function Equality:chooseMethod(mark)
  local input = self.input
  local output = self.output
  if output.mark == mark or (input.mark ~= mark and input.walkStrength < output.walkStrength) then
    self.input = output
    self.output = input
  end
  self.satisfied = self:canTake(self.output, mark)
end

function Equality:markInputs(mark)
  self.input.mark = mark
end

function Equality:inputsKnown(mark)
  return self.input:isKnown(mark)
end

function Equality:inputsStay()
  return self.input.stay
end

function Equality:recalculate()
  self.output.walkStrength = min(self.strength, self.input.walkStrength)
  self.output.stay = self:inputsStay()
  if self.output.stay then self:execute() end
end

function Equality:execute()
  self.output.value = self.input.value
end

-- Keeps target = source * scale + offset, by changing the source or the target.
local Scale = class(Equality)

function Scale.new(strength, source, scale, offset, target)
  local self = setmetatable(Equality.new(strength, source, target), Scale)
  self.target = target
  self.scale = scale
  self.offset = offset
  return self
end

function Scale:attach()
  Equality.attach(self)
  self.scale.constraints[#self.scale.constraints + 1] = self
  self.offset.constraints[#self.offset.constraints + 1] = self
end

function Scale:detach()
  Equality.detach(self)
  self.scale:detach(self)
  self.offset:detach(self)
end

function Scale:markInputs(mark)
  Equality.markInputs(self, mark)
  self.scale.mark = mark
  self.offset.mark = mark
end

function Scale:inputsStay()
  return self.input.stay and self.scale.stay and self.offset.stay
end

function Scale:execute()
  if self.output == self.target then
    self.output.value = self.input.value * self.scale.value + self.offset.value
  else
    self.output.value = floor((self.input.value - self.offset.value) / self.scale.value)
  end
end

local Planner = class()

function Planner.new()
  return setmetatable({mark = 0}, Planner)
end

function Planner:newMark()
  self.mark = self.mark + 1
  return self.mark
end

function Planner:add(constraint)
  constraint:attach()
  self:enforce(constraint)
  return constraint
end

-- Satisfies a constraint, then the one that it displaced, and so on.
function Planner:enforce(constraint)
  local mark = self:newMark()
  while constraint ~= nil do constraint = self:satisfy(constraint, mark) end
end

-- Gives the constraint that had to make way, if there is one.
function Planner:satisfy(constraint, mark)
  constraint:chooseMethod(mark)
  if not constraint.satisfied then
    if constraint.strength == REQUIRED then
      error("A required constraint cannot be satisfied.", 0)
    end
    return nil
  end
  constraint:markInputs(mark)
  local output = constraint.output
  local displaced = output.determinedBy
  if displaced ~= nil then displaced.satisfied = false end
  output.determinedBy = constraint
  self:propagate({constraint}, mark)
  output.mark = mark
  return displaced
end

-- Brings strengths and constant values up to date, downstream of some constraints.
function Planner:propagate(todo, mark)
  while #todo > 0 do
    local constraint = remove(todo)
    if constraint.output.mark == mark then error("The constraints form a cycle.", 0) end
    constraint:recalculate()
    constraint.output:addConsumers(todo)
  end
end

-- Takes a constraint out, and gives those that it kept down another chance, strongest first.
function Planner:retract(constraint)
  constraint:detach()
  if not constraint.satisfied then return end
  constraint.satisfied = false
  local unsatisfied = self:free(constraint.output)
  for strength = REQUIRED, WEAKEST, -1 do
    for i = 1, #unsatisfied do
      local candidate = unsatisfied[i]
      if candidate.strength == strength and not candidate.satisfied then
        self:enforce(candidate)
      end
    end
  end
end

-- Leaves a variable undetermined, and gives the unsatisfied constraints downstream of it.
function Planner:free(start)
  start.determinedBy = nil
  start.walkStrength = WEAKEST
  start.stay = true
  local unsatisfied = {}
  local todo = {start}
  while #todo > 0 do
    local variable = remove(todo)
    for i = 1, #variable.constraints do
      local constraint = variable.constraints[i]
      if not constraint.satisfied then
        unsatisfied[#unsatisfied + 1] = constraint
      elseif constraint ~= variable.determinedBy then
        constraint:recalculate()
        todo[#todo + 1] = constraint.output
      end
    end
  end
  return unsatisfied
end

-- Lists the constraints to execute after an edit, each after those that give it its inputs.
function Planner:plan(edit)
  local mark = self:newMark()
  local steps = {}
  local todo = {}
  if edit.satisfied then todo[#todo + 1] = edit end
  while #todo > 0 do
    local constraint = remove(todo)
    if constraint.output.mark ~= mark and constraint:inputsKnown(mark) then
      steps[#steps + 1] = constraint
      constraint.output.mark = mark
      constraint.output:addConsumers(todo)
    end
  end
  return steps
end

function Planner:change(variable, value)
  local edit = self:add(Edit.new(PREFERRED, variable))
  local steps = self:plan(edit)
  for _ = 1, 10 do
    variable.value = value
    execute(steps)
  end
  self:retract(edit)
end

function execute(steps)
  for i = 1, #steps do steps[i]:execute() end
end

local function mix(hash, value)
  return (hash * 31 + value) % 1000003
end

-- A row of equal variables with a stay at the far end. An edit turns every constraint round.
local function chain(length, hash)
  local planner = Planner.new()
  local first = Variable.new(0)
  local last = first
  for _ = 1, length do
    local variable = Variable.new(0)
    planner:add(Equality.new(REQUIRED, last, variable))
    last = variable
  end
  planner:add(Stay.new(STRONG_DEFAULT, last))
  local steps = planner:plan(planner:add(Edit.new(PREFERRED, first)))
  for value = 1, 100 do
    first.value = value
    execute(steps)
    if last.value ~= value then error("The edit did not reach the end of the chain.", 0) end
    hash = mix(hash, last.value)
  end
  return hash
end

-- Many pairs of variables that share one scale and one offset, edited from every side.
local function projection(pairCount, hash)
  local planner = Planner.new()
  local scale = Variable.new(10)
  local offset = Variable.new(1000)
  local targets = {}
  local source = nil
  local target = nil
  for value = 1, pairCount do
    source = Variable.new(value)
    target = Variable.new(value)
    targets[#targets + 1] = target
    planner:add(Stay.new(NORMAL, source))
    planner:add(Scale.new(REQUIRED, source, scale, offset, target))
  end
  planner:change(source, 17)
  if target.value ~= 1170 then error("The target did not follow the source.", 0) end
  planner:change(target, 1050)
  if source.value ~= 5 then error("The source did not follow the target.", 0) end
  planner:change(scale, 5)
  for i = 1, pairCount do hash = mix(hash, targets[i].value) end
  planner:change(offset, 2000)
  for i = 1, pairCount do hash = mix(hash, targets[i].value) end
  return hash
end

local function run(size)
  local hash = 0
  for _ = 1, size do hash = projection(100, chain(100, hash)) end
  return hash
end

-- Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
local rounds, size = tonumber(arg[1]) or 1, tonumber(arg[2]) or 2500
local checksum
for _ = 1, rounds do
  local start = os.clock()
  checksum = run(size)
  io.stderr:write(os.clock() - start, "\n")
end
print(checksum)
