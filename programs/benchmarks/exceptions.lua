-- Exceptions as programs use them: rejecting bad orders from a few calls down, cleaning up and
-- throwing again, and leaving a deep search. Most `try` blocks end without a throw. SIZE is the
-- number of batches, and the checksum mixes what succeeded with what failed.

local floor = math.floor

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

local BAD_QUANTITY = 1
local OUT_OF_STOCK = 2
local OVER_LIMIT = 3

local Failure = class()

function Failure.new(code, detail)
  return setmetatable({code = code, detail = detail}, Failure)
end

local Shop = class()

function Shop.new(productCount)
  return setmetatable({stock = filled(productCount, 100), takings = 0}, Shop)
end

function Shop:reserve(product, quantity)
  if quantity == 0 then error(Failure.new(BAD_QUANTITY, product), 0) end
  if quantity > self.stock[product] then error(Failure.new(OUT_OF_STOCK, product), 0) end
  self.stock[product] = self.stock[product] - quantity
end

function Shop:restock(product)
  self.stock[product] = self.stock[product] + 100
end

function Shop:charge(amount)
  if amount > 600 then error(Failure.new(OVER_LIMIT, amount), 0) end
  self.takings = self.takings + amount
end

-- If the charge fails, the goods go back on the shelf and the caller hears of it.
function Shop:sell(product, quantity, price)
  self:reserve(product, quantity)
  local ok, failure = pcall(self.charge, self, quantity * price)
  if not ok then
    self.stock[product] = self.stock[product] + quantity
    error(failure, 0)
  end
end

local function trade(orderCount, hash)
  local shop = Shop.new(16)
  for _ = 1, orderCount do
    local product = random(16) + 1
    local quantity = random(20)
    local price = 1 + random(50)
    local ok, failure = pcall(shop.sell, shop, product, quantity, price)
    if not ok then
      if failure.code == OUT_OF_STOCK then shop:restock(failure.detail) end
      hash = mix(hash, failure.code)
    end
  end
  return mix(hash, shop.takings)
end

-- Follows Collatz's sequence by recursion, and throws the first value above a ceiling.
local function climb(n, ceiling)
  if n > ceiling then error(n, 0) end
  if n == 1 then return 0 end
  if n % 2 == 0 then return 1 + climb(floor(n / 2), ceiling) end
  return 1 + climb(3 * n + 1, ceiling)
end

local function search(count, hash)
  for _ = 1, count do
    local start = 1 + random(1000)
    local ok, result = pcall(climb, start, 4000)
    hash = mix(hash, ok and result or 20000 - result)
  end
  return hash
end

local function run(size)
  seed = 1
  local hash = 0
  for _ = 1, size do hash = search(50, trade(1000, hash)) end
  return hash
end

-- Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
local rounds, size = tonumber(arg[1]) or 1, tonumber(arg[2]) or 800
local checksum
for _ = 1, rounds do
  local start = os.clock()
  checksum = run(size)
  io.stderr:write(os.clock() - start, "\n")
end
print(checksum)
