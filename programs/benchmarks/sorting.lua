-- Four sorts: quicksort and heapsort on numbers, merge sort on records with a comparison function,
-- and the language's own sort on strings and records. SIZE is the number of times that each runs
-- on fresh data, and the checksum mixes the results in order.

local floor = math.floor
local byte = string.byte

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

-- A Lehmer generator whose products fit in 31 bits, so that every engine draws the same numbers.
local seed = 1

local function random(limit)
  seed = seed * 2043 % 1048573
  return seed % limit
end

local function mix(hash, value)
  return (hash * 31 + value) % 1000003
end

local function swap(items, i, j)
  local item = items[i]
  items[i] = items[j]
  items[j] = item
end

-- In this and the other sorts, a range includes both of its ends.
local function insertionSort(items, low, high)
  for i = low + 1, high do
    local item = items[i]
    local j = i
    while j > low and item < items[j - 1] do
      items[j] = items[j - 1]
      j = j - 1
    end
    items[j] = item
  end
end

local function quicksort(items, low, high)
  while high - low > 12 do
    local pivot = items[floor((low + high) / 2)]
    local i = low
    local j = high
    while i <= j do
      while items[i] < pivot do i = i + 1 end
      while pivot < items[j] do j = j - 1 end
      if i <= j then
        swap(items, i, j)
        i = i + 1
        j = j - 1
      end
    end
    quicksort(items, low, j)
    low = i
  end
  insertionSort(items, low, high)
end

local function siftDown(items, parent, last)
  local child = 2 * parent
  while child <= last do
    if child < last and items[child] < items[child + 1] then child = child + 1 end
    if items[child] <= items[parent] then return end
    swap(items, parent, child)
    parent = child
    child = 2 * parent
  end
end

local function heapsort(items)
  local last = #items
  for i = floor(last / 2), 1, -1 do siftDown(items, i, last) end
  for i = last, 2, -1 do
    swap(items, 1, i)
    siftDown(items, 1, i - 1)
  end
end

local function mergeSort(items, scratch, low, high, less)
  if low >= high then return end
  local middle = floor((low + high) / 2)
  mergeSort(items, scratch, low, middle, less)
  mergeSort(items, scratch, middle + 1, high, less)
  for i = low, middle do scratch[i] = items[i] end
  local left = low
  local right = middle + 1
  local out = low
  while left <= middle do
    if right <= high and less(items[right], scratch[left]) then
      items[out] = items[right]
      right = right + 1
    else
      items[out] = scratch[left]
      left = left + 1
    end
    out = out + 1
  end
end

local Player = class()

function Player.new(id, score, age)
  return setmetatable({id = id, score = score, age = age}, Player)
end

local function byScore(a, b)
  return a.score > b.score
end

-- No two players tie, so that stable and unstable sorts agree.
local function byAge(a, b)
  if a.age ~= b.age then return a.age < b.age end
  return a.id < b.id
end

local function randomNumbers(count)
  local numbers = {}
  for _ = 1, count do numbers[#numbers + 1] = random(1000000) end
  return numbers
end

local function sortNumbers(count, hash)
  local numbers = randomNumbers(count)
  quicksort(numbers, 1, count)
  for i = 1, count do hash = mix(hash, numbers[i]) end
  numbers = randomNumbers(count)
  heapsort(numbers)
  for i = 1, count do hash = mix(hash, numbers[i]) end
  return hash
end

local function sortPlayers(count, hash)
  local players = {}
  for id = 1, count do
    players[#players + 1] = Player.new(id, random(1000), 18 + random(60))
  end
  mergeSort(players, filled(count, false), 1, count, byScore)
  for i = 1, count do hash = mix(hash, players[i].id) end
  table.sort(players, byAge)
  for i = 1, count do hash = mix(hash, players[i].id) end
  return hash
end

local function sortNames(count, hash)
  local names = {}
  for _ = 1, count do names[#names + 1] = "user" .. tostring(random(1000000)) end
  table.sort(names)
  for i = 1, count do hash = mix(hash, byte(names[i], #names[i])) end
  return hash
end

local function run(size)
  seed = 1
  local hash = 0
  for _ = 1, size do
    hash = sortNumbers(10000, hash)
    hash = sortPlayers(4000, hash)
    hash = sortNames(2000, hash)
  end
  return hash
end

-- Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
local rounds, size = tonumber(arg[1]) or 1, tonumber(arg[2]) or 100
local checksum
for _ = 1, rounds do
  local start = os.clock()
  checksum = run(size)
  io.stderr:write(os.clock() - start, "\n")
end
print(checksum)
