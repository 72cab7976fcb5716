-- Recursive Fibonacci: calls, returns and little else. SIZE is the argument.

local function fib(n)
  if n < 2 then return n end
  return fib(n - 1) + fib(n - 2)
end

local function run(size)
  return fib(size)
end

-- Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
local rounds, size = tonumber(arg[1]) or 1, tonumber(arg[2]) or 38
local checksum
for _ = 1, rounds do
  local start = os.clock()
  checksum = run(size)
  io.stderr:write(os.clock() - start, "\n")
end
print(checksum)
