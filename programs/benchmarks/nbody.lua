-- The Sun and the four giant planets under gravity: floating-point arithmetic on fields.
-- SIZE is the number of steps, and the checksum is the energy before and after them.

local sqrt = math.sqrt

-- A class is the metatable of its instances, and starts with a copy of its parent's methods.
local function class(parent)
  local methods = {}
  for name, method in pairs(parent or {}) do methods[name] = method end
  methods.__index = methods
  return methods
end

local PI = 3.141592653589793
local SOLAR_MASS = 4 * PI * PI
local DAYS_PER_YEAR = 365.24

-- Distances are in astronomical units. A body is given its velocity by the day and its mass in
-- Suns, and keeps them in units in which time is in years and the gravitational constant is 1.
local Body = class()

function Body.new(x, y, z, vx, vy, vz, mass)
  return setmetatable({
    x = x,
    y = y,
    z = z,
    vx = vx * DAYS_PER_YEAR,
    vy = vy * DAYS_PER_YEAR,
    vz = vz * DAYS_PER_YEAR,
    mass = mass * SOLAR_MASS,
  }, Body)
end

local function solarSystem()
  local sun = Body.new(0, 0, 0, 0, 0, 0, 1)
  local jupiter = Body.new(
    4.841431442464721, -1.1603200440274284, -0.10362204447112311,
    0.001660076642744037, 0.007699011184197404, -0.0000690460016972063,
    0.0009547919384243266)
  local saturn = Body.new(
    8.34336671824458, 4.124798564124305, -0.4035234171143214,
    -0.002767425107268624, 0.004998528012349172, 0.00002304172975737639,
    0.0002858859806661308)
  local uranus = Body.new(
    12.894369562139131, -15.111151401698631, -0.22330757889265573,
    0.002964601375647612, 0.0023784717395948095, -0.00002965895685402376,
    0.00004366244043351563)
  local neptune = Body.new(
    15.379697114850917, -25.919314609987964, 0.17925877295037118,
    0.002680677724903893, 0.001628241700382423, -0.00009515922545197159,
    0.00005151389020466115)
  local bodies = {sun, jupiter, saturn, uranus, neptune}

  -- The Sun takes up the planets' momentum, so that the system as a whole stays put.
  for i = 2, #bodies do
    local planet = bodies[i]
    sun.vx = sun.vx - planet.vx * planet.mass / SOLAR_MASS
    sun.vy = sun.vy - planet.vy * planet.mass / SOLAR_MASS
    sun.vz = sun.vz - planet.vz * planet.mass / SOLAR_MASS
  end
  return bodies
end

local function advance(bodies, dt)
  local count = #bodies
  for i = 1, count do
    local a = bodies[i]
    for j = i + 1, count do
      local b = bodies[j]
      local dx = a.x - b.x
      local dy = a.y - b.y
      local dz = a.z - b.z
      local squared = dx * dx + dy * dy + dz * dz
      local scale = dt / (squared * sqrt(squared))
      local pullOnA = b.mass * scale
      local pullOnB = a.mass * scale
      a.vx = a.vx - dx * pullOnA
      a.vy = a.vy - dy * pullOnA
      a.vz = a.vz - dz * pullOnA
      b.vx = b.vx + dx * pullOnB
      b.vy = b.vy + dy * pullOnB
      b.vz = b.vz + dz * pullOnB
    end
    a.x = a.x + dt * a.vx
    a.y = a.y + dt * a.vy
    a.z = a.z + dt * a.vz
  end
end

local function energy(bodies)
  local total = 0
  for i = 1, #bodies do
    local a = bodies[i]
    total = total + 0.5 * a.mass * (a.vx * a.vx + a.vy * a.vy + a.vz * a.vz)
    for j = i + 1, #bodies do
      local b = bodies[j]
      local dx = a.x - b.x
      local dy = a.y - b.y
      local dz = a.z - b.z
      total = total - a.mass * b.mass / sqrt(dx * dx + dy * dy + dz * dz)
    end
  end
  return total
end

local function run(size)
  local bodies = solarSystem()
  local before = energy(bodies)
  for _ = 1, size do advance(bodies, 0.01) end
  return string.format("%.9f", before) .. " " .. string.format("%.9f", energy(bodies))
end

-- Arguments: [ROUNDS [SIZE]]. Each round's seconds go to stderr.
local rounds, size = tonumber(arg[1]) or 1, tonumber(arg[2]) or 4000000
local checksum
for _ = 1, rounds do
  local start = os.clock()
  checksum = run(size)
  io.stderr:write(os.clock() - start, "\n")
end
print(checksum)
