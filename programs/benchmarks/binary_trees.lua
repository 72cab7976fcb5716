-- Builds and drops many trees while a large one stays alive: allocation and collection.
-- SIZE is the depth of the large tree, and the checksum counts every node that was made.

local floor = math.floor

-- A tree is the pair {left, right}, and a leaf is an empty table.
local function build(depth)
  if depth == 0 then return {} end
  return {build(depth - 1), build(depth - 1)}
end

local function count(tree)
  if tree[1] == nil then return 1 end
  return 1 + count(tree[1]) + count(tree[2])
end

local function run(size)
  local nodes = count(build(size + 1))
  local longLived = build(size)

  -- Each depth makes about as many nodes: trees four times as large, and a quarter as many.
  local trees = 1
  for _ = 1, size do trees = trees * 2 end
  for depth = 4, size, 2 do
    for _ = 1, trees do nodes = nodes + count(build(depth)) end
    trees = floor(trees / 4)
  end
  return nodes + count(longLived)
end

-- Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
local rounds, size = tonumber(arg[1]) or 1, tonumber(arg[2]) or 18
local checksum
for _ = 1, rounds do
  local start = os.clock()
  checksum = run(size)
  io.stderr:write(os.clock() - start, "\n")
end
print(checksum)
