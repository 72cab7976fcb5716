-- The largest singular value of a matrix, by the power method: a small function called from
-- nested loops over lists of doubles. The matrix is SIZE by SIZE and is never stored.

local sqrt = math.sqrt

local function filled(count, value)
  local list = {}
  for i = 1, count do list[i] = value end
  return list
end

local function entry(i, j)
  local diagonal = i + j - 2
  return 1 / (diagonal * (diagonal + 1) * 0.5 + i)
end

local function multiply(vector, result, n)
  for i = 1, n do
    local sum = 0
    for j = 1, n do sum = sum + entry(i, j) * vector[j] end
    result[i] = sum
  end
end

local function multiplyTransposed(vector, result, n)
  for i = 1, n do
    local sum = 0
    for j = 1, n do sum = sum + entry(j, i) * vector[j] end
    result[i] = sum
  end
end

local function dot(a, b, n)
  local sum = 0
  for i = 1, n do sum = sum + a[i] * b[i] end
  return sum
end

local function run(size)
  local u = filled(size, 1)
  local v = filled(size, 0)
  local scratch = filled(size, 0)
  for _ = 1, 10 do
    multiply(u, scratch, size)
    multiplyTransposed(scratch, v, size)
    multiply(v, scratch, size)
    multiplyTransposed(scratch, u, size)
  end
  local norm = sqrt(dot(u, v, size) / dot(v, v, size))
  return string.format("%.9f", norm)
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
