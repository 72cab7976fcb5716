-- Builds a text report, and then edits it: appending in a loop, joining, splitting, searching and
-- turning numbers into text. SIZE is the number of reports, and the checksum mixes their bytes.

local byte, char, find, sub = string.byte, string.char, string.find, string.sub
local concat = table.concat

-- A Lehmer generator whose products fit in 31 bits, so that every engine draws the same numbers.
local seed = 1

local function random(limit)
  seed = seed * 2043 % 1048573
  return seed % limit
end

local function mix(hash, value)
  return (hash * 31 + value) % 1000003
end

local NEWLINE = "\n"
local SYLLABLES = {"ka", "lo", "mi", "ren", "tu", "sha", "vor", "el", "an", "qui", "dor", "is"}
local ROMAN_VALUES = {1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1}
local ROMAN_LETTERS = {"M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"}

local function randomWord()
  local word = ""
  local count = 1 + random(4)
  for _ = 1, count do word = word .. SYLLABLES[random(#SYLLABLES) + 1] end
  return word
end

local function capitalise(word)
  return char(byte(word, 1) - 32) .. sub(word, 2)
end

local function padLeft(text, width)
  while #text < width do text = " " .. text end
  return text
end

local function roman(number)
  local text = ""
  for i = 1, #ROMAN_VALUES do
    while number >= ROMAN_VALUES[i] do
      text = text .. ROMAN_LETTERS[i]
      number = number - ROMAN_VALUES[i]
    end
  end
  return text
end

local function listing(rowCount)
  local rows = {}
  for row = 1, rowCount do
    local name = capitalise(randomWord()) .. " " .. capitalise(randomWord())
    local amount = tostring(random(100000)) .. "." .. tostring(10 + random(90))
    local year = roman(1 + random(2999))
    local label = padLeft(tostring(row), 4)
    rows[#rows + 1] = label .. " | " .. name .. " | " .. padLeft(amount, 9) .. " | " .. year
  end
  return concat(rows, NEWLINE)
end

-- A few kilobytes, grown by appending to one string.
local function prose(wordCount)
  local text = randomWord()
  for _ = 2, wordCount do text = text .. " " .. randomWord() end
  return text
end

local function split(text, separator)
  local parts, start = {}, 1
  local at = find(text, separator, start, true)
  while at do
    parts[#parts + 1] = sub(text, start, at - 1)
    start = at + #separator
    at = find(text, separator, start, true)
  end
  parts[#parts + 1] = sub(text, start)
  return parts
end

local function wrap(text, width)
  local words = split(text, " ")
  local lines = {}
  local line = words[1]
  for i = 2, #words do
    if #line + #words[i] < width then
      line = line .. " " .. words[i]
    else
      lines[#lines + 1] = line
      line = words[i]
    end
  end
  lines[#lines + 1] = line
  return concat(lines, NEWLINE)
end

-- Puts tags round each occurrence of a word.
local function highlight(text, word)
  local parts = {}
  local start = 1
  local at = find(text, word, start, true)
  while at do
    parts[#parts + 1] = sub(text, start, at - 1)
    parts[#parts + 1] = "<b>" .. word .. "</b>"
    start = at + #word
    at = find(text, word, start, true)
  end
  parts[#parts + 1] = sub(text, start)
  return concat(parts, "")
end

-- Moves each small letter 13 places along the alphabet, one character at a time.
local function rot13(text)
  local characters = {}
  for i = 1, #text do
    local code = byte(text, i)
    if code >= 97 and code <= 122 then code = 97 + (code - 84) % 26 end
    characters[#characters + 1] = char(code)
  end
  return concat(characters, "")
end

local function run(size)
  seed = 1
  local hash = 0
  for _ = 1, size do
    local body = wrap(prose(600), 72)
    local report = listing(100) .. NEWLINE .. highlight(body, "ren") .. rot13(wrap(prose(100), 40))
    hash = mix(hash, #report)
    -- Every seventh byte is enough, and keeps the time in building strings.
    for i = 1, #report, 7 do hash = mix(hash, byte(report, i)) end
  end
  return hash
end

-- Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
local rounds, size = tonumber(arg[1]) or 1, tonumber(arg[2]) or 1800
local checksum
for _ = 1, rounds do
  local start = os.clock()
  checksum = run(size)
  io.stderr:write(os.clock() - start, "\n")
end
print(checksum)
