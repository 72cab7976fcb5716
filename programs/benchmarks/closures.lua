-- Functional style: lazy streams, composed functions, objects made of closures and continuations.
-- It makes and calls many closures, some of which change the variables that they capture.
-- SIZE is the number of times that each of the four runs, and the checksum mixes their results.

local function mix(hash, value)
  return (hash * 31 + value) % 1000003
end

-- A stream is a function that gives its next item, or nil at the end.
local function range(low, high)
  local function nextItem()
    if low >= high then return nil end
    low = low + 1
    return low - 1
  end
  return nextItem
end

local function mapped(stream, transform)
  local function nextItem()
    local item = stream()
    if item == nil then return nil end
    return transform(item)
  end
  return nextItem
end

local function filtered(stream, keep)
  local function nextItem()
    local item = stream()
    while item ~= nil and not keep(item) do item = stream() end
    return item
  end
  return nextItem
end

local function fold(stream, total, combine)
  local item = stream()
  while item ~= nil do
    total = combine(total, item)
    item = stream()
  end
  return total
end

local function pipeline(salt)
  local divisor = 3 + salt % 5
  local function isKept(n)
    return n % divisor ~= 0
  end
  local function scramble(n)
    return (n * n + salt) % 1009
  end
  local function isOdd(n)
    return n % 2 == 1
  end
  return fold(filtered(mapped(filtered(range(0, 1000), isKept), scramble), isOdd), 0, mix)
end

local function compose(outer, inner)
  local function composed(x)
    return outer(inner(x))
  end
  return composed
end

local function adder(amount)
  local function add(x)
    return x + amount
  end
  return add
end

local function scaler(factor)
  local function scale(x)
    return x * factor % 10007
  end
  return scale
end

local function composition(salt)
  local chain = adder(salt)
  for i = 1, 10 do chain = compose(scaler(i + 1), compose(adder(i), chain)) end
  return fold(mapped(range(0, 50), chain), 0, mix)
end

-- Two closures that share one variable.
local function account(balance)
  local function deposit(amount)
    balance = balance + amount
  end
  local function withdraw(amount)
    if amount > balance then amount = balance end
    balance = balance - amount
    return amount
  end
  return {deposit, withdraw}
end

local function banking(salt)
  local withdrawn = 0
  for i = 1, 200 do
    local operations = account(salt % 100)
    local deposit = operations[1]
    local withdraw = operations[2]
    for amount = 1, 3 do
      deposit(i)
      withdrawn = withdrawn + withdraw(amount * 50)
    end
  end
  return withdrawn
end

-- Counts the paths across a grid, and passes the count to `done`. Each fork makes two closures.
local function paths(across, down, done)
  if across == 0 or down == 0 then return done(1) end
  local function afterAcross(first)
    local function afterDown(second)
      return done(first + second)
    end
    return paths(across, down - 1, afterDown)
  end
  return paths(across - 1, down, afterAcross)
end

local function run(size)
  local hash = 0
  for salt = 1, size do
    hash = mix(hash, pipeline(salt))
    hash = mix(hash, composition(salt))
    hash = mix(hash, banking(salt))
    hash = mix(hash, paths(5, 4 + salt % 2, adder(salt)))
  end
  return hash
end

-- Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
local rounds, size = tonumber(arg[1]) or 1, tonumber(arg[2]) or 8000
local checksum
for _ = 1, rounds do
  local start = os.clock()
  checksum = run(size)
  io.stderr:write(os.clock() - start, "\n")
end
print(checksum)
