-- Martin Richards's simulation of an operating system's scheduler: method calls on four kinds of
-- task, and linked queues. SIZE is the number of simulations. Each one queues 23,246 packets and
-- holds a task 9,297 times, the figures that Richards gives, and the checksum totals both.

local floor = math.floor

-- A class is the metatable of its instances, and starts with a copy of its parent's methods.
local function class(parent)
  local methods = {}
  for name, method in pairs(parent or {}) do methods[name] = method end
  methods.__index = methods
  return methods
end

-- LuaJIT has a library for bits, and Lua 5.4 has operators that LuaJIT cannot parse.
local bxor = bit and bit.bxor or load("return function(a, b) return a ~ b end")()

-- Tasks, by their place in the scheduler's table.
local IDLER = 1
local WORKER = 2
local HANDLER_A = 3
local HANDLER_B = 4
local DEVICE_A = 5
local DEVICE_B = 6

local DEVICE_PACKET = 0
local WORK_PACKET = 1
local PACKET_LENGTH = 4

local Packet = class()

function Packet.new(link, address, kind)
  return setmetatable({
    link = link,
    address = address, -- Where it is going or, once it is queued, where it came from.
    kind = kind,
    datum = 0,
    data = {0, 0, 0, 0},
  }, Packet)
end

-- Joins the end of a queue, and gives the queue's head.
function Packet:appendTo(queue)
  self.link = nil
  if queue == nil then return self end
  local last = queue
  while last.link ~= nil do last = last.link end
  last.link = self
  return queue
end

local Scheduler = class()

function Scheduler.new()
  return setmetatable({tasks = {}, highest = nil, queued = 0, holds = 0}, Scheduler)
end

-- Tasks are added from the lowest priority up, and each links to the one below it.
function Scheduler:add(task)
  task.link = self.highest
  self.highest = task
  self.tasks[#self.tasks + 1] = task
end

function Scheduler:schedule()
  local task = self.highest
  while task ~= nil do
    if task.held or (task.waiting and not task.pending) then
      task = task.link
    else
      task = task:resume()
    end
  end
end

-- What all tasks share. A task's `step`, and each method here, gives the task to run next.
local Task = class()

function Task.new(scheduler, id, queue)
  return setmetatable({
    scheduler = scheduler,
    id = id, -- Also its priority.
    link = nil,
    queue = queue,
    pending = queue ~= nil,
    waiting = true,
    held = false,
  }, Task)
end

function Task:resume()
  local packet = nil
  if self.waiting then
    packet = self.queue
    self.queue = packet.link
    self.pending = self.queue ~= nil
    self.waiting = false
  end
  return self:step(packet)
end

function Task:wait()
  self.waiting = true
  return self
end

function Task:hold()
  self.scheduler.holds = self.scheduler.holds + 1
  self.held = true
  return self.link
end

function Task:release(id)
  local task = self.scheduler.tasks[id]
  task.held = false
  if task.id > self.id then return task end
  return self
end

function Task:send(packet)
  local task = self.scheduler.tasks[packet.address]
  local wasEmpty = task.queue == nil
  self.scheduler.queued = self.scheduler.queued + 1
  packet.address = self.id
  task.queue = packet:appendTo(task.queue)
  if wasEmpty then
    task.pending = true
    if task.id > self.id then return task end
  end
  return self
end

-- Releases one device or the other, as a shift register decides, until its count runs out.
local Idler = class(Task)

function Idler.new(scheduler, count)
  local self = setmetatable(Task.new(scheduler, IDLER, nil), Idler)
  self.waiting = false
  self.count = count
  self.register = 1
  return self
end

function Idler:step(packet)
  self.count = self.count - 1
  if self.count == 0 then return self:hold() end
  local even = self.register % 2 == 0
  self.register = floor(self.register / 2)
  if even then return self:release(DEVICE_A) end
  self.register = bxor(self.register, 0xD008)
  return self:release(DEVICE_B)
end

-- Fills work packets with letters, and sends them to each handler in turn.
local Worker = class(Task)

function Worker.new(scheduler, queue)
  local self = setmetatable(Task.new(scheduler, WORKER, queue), Worker)
  self.handler = HANDLER_A
  self.letter = 0
  return self
end

function Worker:step(packet)
  if packet == nil then return self:wait() end
  self.handler = HANDLER_A + HANDLER_B - self.handler
  packet.address = self.handler
  packet.datum = 0
  for i = 1, PACKET_LENGTH do
    self.letter = self.letter + 1
    if self.letter > 26 then self.letter = 1 end
    packet.data[i] = 64 + self.letter
  end
  return self:send(packet)
end

-- Passes a work packet's letters to a device one at a time, and then returns the packet.
local Handler = class(Task)

function Handler.new(scheduler, id, queue)
  local self = setmetatable(Task.new(scheduler, id, queue), Handler)
  self.work = nil
  self.carriers = nil
  return self
end

function Handler:step(packet)
  if packet ~= nil then
    if packet.kind == WORK_PACKET then
      self.work = packet:appendTo(self.work)
    else
      self.carriers = packet:appendTo(self.carriers)
    end
  end
  local work = self.work
  if work == nil then return self:wait() end
  if work.datum == PACKET_LENGTH then
    self.work = work.link
    return self:send(work)
  end
  local carrier = self.carriers
  if carrier == nil then return self:wait() end
  self.carriers = carrier.link
  carrier.datum = work.data[work.datum + 1]
  work.datum = work.datum + 1
  return self:send(carrier)
end

-- Keeps a packet until the idler releases the device, and then sends it back.
local Device = class(Task)

function Device.new(scheduler, id)
  local self = setmetatable(Task.new(scheduler, id, nil), Device)
  self.busyWith = nil
  return self
end

function Device:step(packet)
  if packet ~= nil then
    self.busyWith = packet
    return self:hold()
  end
  local finished = self.busyWith
  if finished == nil then return self:wait() end
  self.busyWith = nil
  return self:send(finished)
end

local function packets(count, address, kind)
  local queue = nil
  for _ = 1, count do queue = Packet.new(queue, address, kind) end
  return queue
end

local function run(size)
  local queued = 0
  local holds = 0
  for _ = 1, size do
    local scheduler = Scheduler.new()
    scheduler:add(Idler.new(scheduler, 10000))
    scheduler:add(Worker.new(scheduler, packets(2, WORKER, WORK_PACKET)))
    scheduler:add(Handler.new(scheduler, HANDLER_A, packets(3, DEVICE_A, DEVICE_PACKET)))
    scheduler:add(Handler.new(scheduler, HANDLER_B, packets(3, DEVICE_B, DEVICE_PACKET)))
    scheduler:add(Device.new(scheduler, DEVICE_A))
    scheduler:add(Device.new(scheduler, DEVICE_B))
    scheduler:schedule()
    queued = queued + scheduler.queued
    holds = holds + scheduler.holds
  end
  return tostring(queued) .. " " .. tostring(holds)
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
