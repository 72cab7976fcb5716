local floor, ceil, abs, sqrt, min, max = math.floor, math.ceil, math.abs, math.sqrt, math.min, math.max
local ord, chr, sub, search, format = string.byte, string.char, string.sub, string.find, string.format
local join, pop, type, num = table.concat, table.remove, type, tonumber
local setmetatable, getmetatable, pcall, error = setmetatable, getmetatable, pcall, error
sort, clock, readline = table.sort, os.clock, io.read

-- LuaJIT has a library for bits and cannot parse the operators, which are all that Lua 5.4 has.
local function operator(symbol) return load("return function(a, b) return a" .. symbol .. "b end")() end
local band = bit and bit.band or operator("&")
local bxor = bit and bit.bxor or operator("~")
local shr = bit and bit.arshift or operator(">>")

-- With this, one form of indexing serves a place that sees both lists and strings.
local function at(text, index) return sub(text, index, index) end
getmetatable("").__index = at

-- A class's methods are the metatable of its instances, and start as a copy of its parent's.
function inherit(parent)
  local methods = {}
  for name, method in pairs(parent or {}) do methods[name] = method end
  methods.__index = methods
  return methods
end

function bind(receiver, name)
  local method = receiver[name]
  return function(...) return method(receiver, ...) end
end

local MAP = {} -- the metatable of a map that type() must tell from a list

-- A table cannot hold nil, so a map keeps the keys that do in a metatable of its own.
local function setNil(map, key)
  local meta = getmetatable(map)
  if not (meta and meta.nils) then meta = {nils = {}}; setmetatable(map, meta) end
  map[key], meta.nils[key] = nil, true
end

local function has(map, key)
  if map[key] ~= nil then return true end
  local meta = getmetatable(map)
  return meta ~= nil and meta.nils ~= nil and meta.nils[key] ~= nil
end

local function remove(map, key)
  local value, meta = map[key], getmetatable(map)
  map[key] = nil
  if meta and meta.nils then meta.nils[key] = nil end
  return value
end

local function keys(map)
  local list, count, meta = {}, 0, getmetatable(map)
  for key in pairs(map) do count = count + 1; list[count] = key end
  if meta and meta.nils then
    for key in pairs(meta.nils) do
      if map[key] == nil then count = count + 1; list[count] = key end
    end
  end
  return list
end

local function getItem(from, key)
  if type(key) == "number" then return from[key + 1] end
  return from[key]
end

function setItem(into, key, value)
  if type(key) == "number" then into[key + 1] = value else into[key] = value end
end

local function typeOf(value)
  local name = type(value)
  if name ~= "table" then return name end
  local meta = getmetatable(value)
  return not meta and "list" or meta.__index and "instance" or "map"
end

local function add(a, b)
  if type(a) == "string" then return a .. b end
  return a + b
end

local function str(value)
  if type(value) == "string" then return value end
  if type(value) ~= "number" then return tostring(value) end
  if value % 1 == 0 then return format("%d", value) end
  for digits = 15, 17 do
    local text = format("%." .. digits .. "g", value)
    if num(text) == value then return text end
  end
end

local function List(count, value)
  local list = {}
  for i = 1, count do list[i] = value end
  return list
end

local function slice(list, start, stop)
  local part = {}
  for i = start + 1, min(stop, #list) do part[i - start] = list[i] end
  return part
end

local function split(text, separator)
  local parts, count, start = {}, 1, 1
  local found = search(text, separator, start, true)
  while found do
    parts[count] = sub(text, start, found - 1)
    count, start = count + 1, found + #separator
    found = search(text, separator, start, true)
  end
  parts[count] = sub(text, start)
  return parts
end

function push(list, value) list[#list + 1] = value end
function fixed(value, digits) return format("%." .. digits .. "f", value) end
function args() return arg end
function print(value) io.write(str(value), "\n") end
function print_error(value) io.stderr:write(str(value), "\n") end
