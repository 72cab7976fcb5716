-- Maps with string keys, as a text indexer and a cache use them: lookups that hit and miss, keys
-- made on the spot, growth, removal and iteration. SIZE is the number of texts of 10,000 words.
-- No result depends on the order of a map's keys.

local char = string.char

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

local function makeVocabulary(count)
  local words = {}
  for _ = 1, count do
    local word = ""
    local length = 3 + random(7)
    for _ = 1, length do word = word .. char(97 + random(26)) end
    words[#words + 1] = word
  end
  return words
end

-- As in real text, a few words are common and most are rare.
local function makeText(vocabulary, count)
  local text = {}
  for _ = 1, count do
    local rank = random(1 + random(1 + random(#vocabulary)))
    text[#text + 1] = vocabulary[rank + 1]
  end
  return text
end

local function tally(counts, key)
  counts[key] = (counts[key] or 0) + 1
end

local function summarise(counts)
  local total = 0
  for name, count in pairs(counts) do total = total + #name + count * count end
  return total
end

local function countWords(text)
  local counts = {}
  for i = 1, #text do tally(counts, text[i]) end
  return summarise(counts)
end

-- Here every key is a new string, which has to be hashed.
local function countPairs(text)
  local counts = {}
  for i = 2, #text do tally(counts, text[i - 1] .. " " .. text[i]) end
  return summarise(counts)
end

-- Many small maps: for each word, the words that follow it. Gives the number of different pairs.
local function countFollowers(text)
  local index = {}
  local different = 0
  for i = 2, #text do
    local followers = index[text[i - 1]]
    if followers == nil then
      followers = {}
      index[text[i - 1]] = followers
    end
    if followers[text[i]] == nil then different = different + 1 end
    followers[text[i]] = i
  end
  return different
end

-- A cache that drops its oldest key to make room for a new one.
local function countHits(text, capacity)
  local cache = {}
  local ring = filled(capacity, "")
  local oldest = 1
  local hits = 0
  for i = 1, #text do
    local word = text[i]
    if cache[word] ~= nil then
      hits = hits + 1
    else
      cache[ring[oldest]] = nil
      cache[word] = i
      ring[oldest] = word
      oldest = oldest % capacity + 1
    end
  end
  return hits
end

local function run(size)
  seed = 1
  local vocabulary = makeVocabulary(5000)
  local totals = {}
  local hash = 0
  for _ = 1, size do
    local text = makeText(vocabulary, 10000)
    hash = mix(hash, countWords(text))
    hash = mix(hash, countPairs(text))
    hash = mix(hash, countFollowers(text))
    hash = mix(hash, countHits(text, 300))
    for i = 1, #text do tally(totals, text[i]) end
  end
  return mix(hash, summarise(totals))
end

-- Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
local rounds, size = tonumber(arg[1]) or 1, tonumber(arg[2]) or 70
local checksum
for _ = 1, rounds do
  local start = os.clock()
  checksum = run(size)
  io.stderr:write(os.clock() - start, "\n")
end
print(checksum)
