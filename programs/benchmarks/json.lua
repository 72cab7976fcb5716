-- A recursive-descent JSON parser: scanning bytes, slicing strings, and making maps and lists.
-- It parses a generated document of about 60 KB SIZE times, and the checksum weighs the results.
-- Of the escapes, it leaves out only \u.

local floor = math.floor
local byte, char, sub = string.byte, string.char, string.sub
local concat = table.concat

-- A class is the metatable of its instances, and starts with a copy of its parent's methods.
local function class(parent)
  local methods = {}
  for name, method in pairs(parent or {}) do methods[name] = method end
  methods.__index = methods
  return methods
end

local TAB = 9
local NEWLINE = 10
local RETURN = 13
local SPACE = 32
local QUOTE = 34
local PLUS = 43
local COMMA = 44
local MINUS = 45
local DOT = 46
local ZERO = 48
local NINE = 57
local COLON = 58
local UPPER_E = 69
local OPEN_BRACKET = 91
local BACKSLASH = 92
local CLOSE_BRACKET = 93
local LOWER_E = 101
local LOWER_F = 102
local LOWER_N = 110
local LOWER_T = 116
local OPEN_BRACE = 123
local CLOSE_BRACE = 125
local END = -1

local NULL = {} -- A table cannot hold nil.

local ESCAPES = {
  ['"'] = '"', ["\\"] = "\\", ["/"] = "/", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t",
}

local Parser = class()

function Parser.new(text)
  return setmetatable({text = text, position = 1, current = byte(text, 1)}, Parser)
end

function Parser:fail(message)
  error(message .. " at byte " .. tostring(self.position - 1), 0)
end

function Parser:advance()
  self.position = self.position + 1
  self.current = byte(self.text, self.position) or END
end

function Parser:accept(code)
  if self.current ~= code then return false end
  self:advance()
  return true
end

function Parser:expect(code)
  if not self:accept(code) then self:fail("Expected " .. char(code)) end
end

function Parser:skipSpace()
  local code = self.current
  while code == SPACE or code == NEWLINE or code == TAB or code == RETURN do
    self:advance()
    code = self.current
  end
end

function Parser:document()
  local value = self:value()
  if self.current ~= END then self:fail("Expected the end") end
  return value
end

-- A value, with the space on either side of it.
function Parser:value()
  self:skipSpace()
  local value = self:bareValue()
  self:skipSpace()
  return value
end

function Parser:bareValue()
  local code = self.current
  if code == QUOTE then return self:string() end
  if code == OPEN_BRACE then return self:object() end
  if code == OPEN_BRACKET then return self:array() end
  if code == LOWER_T then return self:word("true", true) end
  if code == LOWER_F then return self:word("false", false) end
  if code == LOWER_N then return self:word("null", NULL) end
  return self:number()
end

function Parser:word(spelling, value)
  for i = 1, #spelling do self:expect(byte(spelling, i)) end
  return value
end

function Parser:digits()
  if self.current < ZERO or self.current > NINE then self:fail("Expected a digit") end
  while self.current >= ZERO and self.current <= NINE do self:advance() end
end

function Parser:number()
  local start = self.position
  self:accept(MINUS)
  if not self:accept(ZERO) then self:digits() end
  if self:accept(DOT) then self:digits() end
  if self:accept(LOWER_E) or self:accept(UPPER_E) then
    if not self:accept(MINUS) then self:accept(PLUS) end
    self:digits()
  end
  return tonumber(sub(self.text, start, self.position - 1))
end

-- The characters up to the next quote or escape.
function Parser:plainRun()
  local start = self.position
  while self.current ~= QUOTE and self.current ~= BACKSLASH do
    if self.current < SPACE then self:fail("Unfinished string") end
    self:advance()
  end
  return sub(self.text, start, self.position - 1)
end

function Parser:string()
  self:expect(QUOTE)
  local result = self:plainRun()
  while self:accept(BACKSLASH) do
    if self.current == END then self:fail("Unfinished string") end
    local escaped = ESCAPES[char(self.current)]
    if escaped == nil then self:fail("Unknown escape") end
    self:advance()
    result = result .. escaped .. self:plainRun()
  end
  self:advance()
  return result
end

function Parser:array()
  local items = {}
  self:advance()
  self:skipSpace()
  if self:accept(CLOSE_BRACKET) then return items end
  items[#items + 1] = self:value()
  while self:accept(COMMA) do items[#items + 1] = self:value() end
  self:expect(CLOSE_BRACKET)
  return items
end

function Parser:member(members)
  self:skipSpace()
  local key = self:string()
  self:skipSpace()
  self:expect(COLON)
  members[key] = self:value()
end

function Parser:object()
  local members = {}
  self:advance()
  self:skipSpace()
  if self:accept(CLOSE_BRACE) then return members end
  self:member(members)
  while self:accept(COMMA) do self:member(members) end
  self:expect(CLOSE_BRACE)
  return members
end

-- A Lehmer generator whose products fit in 31 bits, so that every engine draws the same numbers.
local seed = 1

local function random(limit)
  seed = seed * 2043 % 1048573
  return seed % limit
end

local WORDS = {"amber", "birch", "cobalt", "dune", "ember", "fjord", "granite", "heather"}

local function quoted(text)
  return char(QUOTE) .. text .. char(QUOTE)
end

local function field(name, value)
  return quoted(name) .. ": " .. value
end

local function randomWord()
  return WORDS[random(#WORDS) + 1]
end

local function randomPrice()
  return tostring(random(500)) .. "." .. tostring(random(4) * 25)
end

local function randomOrder(id)
  local lines = {}
  local lineCount = random(5)
  for _ = 1, lineCount do
    local item = field("item", quoted(randomWord()))
    local price = field("price", randomPrice())
    local change = field("change", tostring(random(19) - 9))
    lines[#lines + 1] = "{" .. item .. ", " .. price .. ", " .. change .. "}"
  end
  local note = randomWord() .. "\\n" .. randomWord() .. "\\t(fragile)"
  local position = randomPrice() .. ", " .. tostring(random(90)) .. "e2"
  local fields = {field("id", tostring(id))}
  fields[#fields + 1] = field("customer", quoted(randomWord() .. " " .. randomWord()))
  fields[#fields + 1] = field("note", quoted(note))
  fields[#fields + 1] = field("paid", tostring(random(2) == 0))
  fields[#fields + 1] = field("coupon", "null")
  fields[#fields + 1] = field("position", "[" .. position .. "]")
  fields[#fields + 1] = field("lines", "[" .. concat(lines, ", ") .. "]")
  return "{" .. concat(fields, "," .. char(NEWLINE) .. "  ") .. "}"
end

-- A total that depends on every part of a value, but not on the order of an object's members.
local function weigh(value)
  if value == NULL then return 1 end
  if value == false then return 2 end
  if value == true then return 3 end
  local kind = type(value)
  if kind == "number" then return floor(value * 4) end
  if kind == "string" then return #value end
  local total = 0
  if #value > 0 then
    for i = 1, #value do total = total + weigh(value[i]) end
  else
    for name, member in pairs(value) do total = total + #name + weigh(member) end
  end
  return total
end

local function run(size)
  seed = 1
  local orders = {}
  for id = 1, 230 do orders[#orders + 1] = randomOrder(id) end
  local text = "[" .. concat(orders, "," .. char(NEWLINE)) .. "]"
  local total = 0
  for _ = 1, size do total = total + weigh(Parser.new(text):document()) end
  return tostring(#text) .. " " .. tostring(total)
end

-- Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
local rounds, size = tonumber(arg[1]) or 1, tonumber(arg[2]) or 400
local checksum
for _ = 1, rounds do
  local start = os.clock()
  checksum = run(size)
  io.stderr:write(os.clock() - start, "\n")
end
print(checksum)
