"use strict";

const fs = require("fs");

let held; // for a value that an expression needs twice

function truthy(value) { return value !== undefined && value !== false; }
function floored(rest, by) { return (by > 0 ? rest < 0 : rest > 0) ? rest + by : rest; }
function modulo(a, b) { return floored(a % b, b); }
function callOrMake(f, ...values) { return f.isClass ? new f(...values) : f(...values); }
function getItem(from, key) { return from instanceof Map ? from.get(key) : from[key]; }
function len(value) { return value instanceof Map ? value.size : value.length; }
function str(value) { return value === undefined ? "nil" : String(value); }
function clock() { return performance.now() / 1000; }
function args() { return process.argv.slice(2); }
function print_error(value) { console.error(str(value)); }

function setItem(into, key, value) {
  if (into instanceof Map) into.set(key, value);
  else into[key] = value;
}

function remove(map, key) {
  const value = map.get(key);
  map.delete(key);
  return value;
}

function num(text) {
  const number = Number(text);
  return Number.isNaN(number) || (number === 0 && text.trim() === "") ? undefined : number;
}

// V8's sort asks only whether an answer is below 0, so one call of `less` is enough.
function sort(list, less) {
  if (less) list.sort((a, b) => (less(a, b) ? -1 : 0));
  else if (typeof list[0] === "string") list.sort();
  else list.sort((a, b) => a - b);
}

function type(value) {
  if (typeof value === "number") return "number";
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "boolean";
  if (value === undefined) return "nil";
  if (Array.isArray(value)) return "list";
  if (value instanceof Map) return "map";
  if (typeof value === "function") return value.isClass ? "class" : "function";
  return "instance";
}

let output = "";

function flush() {
  process.stdout.write(output, "latin1");
  output = "";
}

function print(value) {
  output += str(value) + "\n";
  if (output.length > 65536) flush();
}

const chunk = Buffer.allocUnsafe(65536);
let input = "";
let inputAt = 0;

function readline() {
  let end;
  while ((end = input.indexOf("\n", inputAt)) < 0) {
    const more = chunk.toString("latin1", 0, fs.readSync(0, chunk));
    if (more === "" && inputAt === input.length) return undefined;
    input = input.slice(inputAt) + (more || "\n");
    inputAt = 0;
  }
  const line = input.slice(inputAt, end);
  inputAt = end + 1;
  return line;
}
