-- Pancake flipping over every permutation of SIZE items: short loops that index small lists.
-- The checksum is the alternating sum of the flip counts, and then the largest of them.

local function filled(count, value)
  local list = {}
  for i = 1, count do list[i] = value end
  return list
end

-- Reverses the stack down to the place that its top item names, until that place is the top.
local function countFlips(order, stack, n)
  for i = 1, n do stack[i] = order[i] end
  local flips = 0
  local top = stack[1]
  while top ~= 1 do
    local low = 1
    local high = top
    while low < high do
      local item = stack[low]
      stack[low] = stack[high]
      stack[high] = item
      low = low + 1
      high = high - 1
    end
    flips = flips + 1
    top = stack[1]
  end
  return flips
end

-- Steps to the next permutation, or gives false after the last. Like the wheels of an odometer,
-- turns[i] counts the rotations of the items up to i, and a full turn carries into the next.
local function permute(order, turns, n)
  for i = 2, n do
    local first = order[1]
    for j = 1, i - 1 do order[j] = order[j + 1] end
    order[i] = first
    if turns[i] < i then
      turns[i] = turns[i] + 1
      return true
    end
    turns[i] = 1
  end
  return false
end

local function run(size)
  local order = {}
  for i = 1, size do order[#order + 1] = i end
  local stack = filled(size, 0)
  local turns = filled(size, 1)
  local sum = 0
  local most = 0
  local sign = 1
  local more = true
  while more do
    local flips = countFlips(order, stack, size)
    if flips > most then most = flips end
    sum = sum + sign * flips
    sign = -sign
    more = permute(order, turns, size)
  end
  return tostring(sum) .. " " .. tostring(most)
end

-- Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
local rounds, size = tonumber(arg[1]) or 1, tonumber(arg[2]) or 10
local checksum
for _ = 1, rounds do
  local start = os.clock()
  checksum = run(size)
  io.stderr:write(os.clock() - start, "\n")
end
print(checksum)
