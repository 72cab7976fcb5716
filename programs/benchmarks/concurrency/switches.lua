-- The twin of switches.lox. `wrap` is Lua's quickest way to resume.
local yield, wrap = coroutine.yield, coroutine.wrap
local function numbers() local i = 0; while true do yield(i); i = i + 1 end end
local function emit(x) yield(x) end
local function through_helper() local i = 0; while true do emit(i); i = i + 1 end end
local function walk(depth) if depth == 0 then yield(1) else walk(depth - 1); walk(depth - 1) end end

local function drain(c, count)
  local sum = 0
  for _ = 1, count do sum = sum + c() end
  return sum
end
local function loop_over(count)
  local sum = 0
  for x in wrap(function() for i = 0, count - 1 do yield(i) end end) do sum = sum + x end
  return sum
end
local CASES = {
  ["generator"] = function(count) drain(wrap(numbers), count) end,
  ["for-in"] = loop_over,
  ["helper"] = function(count) drain(wrap(through_helper), count) end,
  ["recursive"] = function(count) drain(wrap(function() walk(30) end), count) end,
  ["new"] = function(count) for _ = 1, count do wrap(numbers)() end end,
}

local best = 1e9
for _ = 1, 12 do
  local started = os.clock()
  CASES[arg[1]](2e6)
  best = math.min(best, os.clock() - started)
end
print(best / 2e6 * 1e9)
