// Reports what a server reads of the replies that admission has marked. See probeid/upstream/shapes/reads.py.
"use strict";
const fs = require("fs");

const MARK = /^\s*[[{]\r([ \t]{12})\r/;
const ABSENT = "$absent";
const PROBED = new Set(["then", "catch", "constructor", "prototype", "__proto__", "__esModule", "$$typeof"]);
const SOURCE_BEFORE = 200, SOURCE_AFTER = 1500;
const SAME_KEYS = 2; // On the way to one place. A reply that holds its own kind must end somewhere.
const COMPARED_OFTEN = /(status|state|type|kind|code)$/i; // Each read of these is reported, not only the first.
const MADE_UP_LEVELS = 5; // Ends the recursion of code that walks whatever it is given.

const { parse, stringify } = JSON;
const { isArray } = Array;
const { push } = Array.prototype;
const places = new WeakMap();
const sources = new Map();
const WAIT_MS = [100, 10000], HASTE = 20;
let pending = [], seen = new Set(), route = 0, flushes = 0, watching = false, reading = false, justRead = false;

function flush() {
  const lines = pending.map((fact) => stringify(fact(), (_, value) => (places.has(value) ? null : value)));
  pending = [];
  reading = false;
  if (lines.length) fs.writeFileSync(`/tmp/.reads-${process.pid}-${1e9 + flushes++}`, lines.join("\n"));
}

// Facts are spelled out later, since zod completes an issue's path after it has raised it.
function later(fact) {
  beginReading();
  pending[pending.length] = fact;
}

// Until the running code yields. An issue raised at another time is about something other than a reply.
function beginReading() {
  if (!reading) queueMicrotask(flush);
  reading = true;
}

function report(route, path, use, detail) {
  beginReading();
  noteReply();
  if (use === "read" && COMPARED_OFTEN.test(path.at(-1))) detail = callersSource();
  const key = stringify([route, path, use, detail]);
  if (seen.has(key)) return;
  seen.add(key);
  const fact = [route, path, use, use === "read" ? (detail ?? callersSource()) : detail];
  later(() => fact);
}

function callersSource() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 6 });
  const frames = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const frame = frames.find((each) => each.getFileName() && each.getFileName() !== __filename);
  const file = frame ? frame.getFileName() : "";
  if (/node_modules\/zod\//.test(file)) return null;
  if (!sources.has(file)) {
    const path = file.startsWith("file:") ? require("url").fileURLToPath(file) : file;
    sources.set(file, fs.existsSync(path) ? fs.readFileSync(path, "utf8") : "");
  }
  const at = frame ? frame.getPosition() : 0;
  return sources.get(file).slice(Math.max(0, at - SOURCE_BEFORE), at + SOURCE_AFTER);
}

function tracked(value, route, path, madeUp = 0) {
  if (value === null || typeof value !== "object" || places.has(value)) return value;
  const proxy = new Proxy(value, isArray(value) ? listTraps(route, path) : objectTraps(value, route, path, madeUp));
  places.set(proxy, path);
  return proxy;
}

function listTraps(route, path) {
  return {
    get: (list, key) =>
      typeof key === "string" && /^\d+$/.test(key) && key in list
        ? (list[key] = tracked(list[key], route, [...path, 0]))
        : list[key],
  };
}

// An empty object stands for a place of which nothing is known. It plays whatever part it is given.
function objectTraps(object, route, path, madeUp) {
  const absent = new Set(Object.keys(object).filter((key) => object[key] === ABSENT));
  for (const key of absent) delete object[key];
  const isBlank = Object.keys(object).length === 0;
  const blank = (key) => (madeUp < MADE_UP_LEVELS ? tracked({}, route, [...path, key], madeUp + 1) : undefined);
  const use = (kind, result) => (report(route, path, kind), result);
  const method = (key, proxy) =>
    new Proxy(() => {}, {
      apply(_, __, args) {
        report(route, [...path, key], "called");
        if (key in [] && key in String.prototype) return use("sized", key === "slice" ? proxy : "a"[key](...args));
        if (key in []) return use("array", [blank(0)])[key](...args);
        return key in String.prototype ? use("string", "1")[key](...args) : use("number", 1)[key](...args);
      },
      get: (target, inner) => (inner === "call" || inner === "apply" ? target[inner] : blank(key)?.[inner]),
    });
  return {
    get(_, key, proxy) {
      if (key === Symbol.toPrimitive) return (hint) => use(hint === "number" ? "numeric" : "shown", 1);
      if (key === Symbol.iterator && isBlank) return () => use("array", [blank(0)])[Symbol.iterator]();
      if (typeof key === "symbol" || PROBED.has(key) || absent.has(key)) return object[key];
      if (key === "toJSON") return isBlank ? () => use("shown", {}) : use("enumerated", undefined);
      if (key in Object.prototype) return key === "toLocaleString" ? () => use("numeric", "1") : object[key];
      if (isBlank && key === "length") return use("sized", 1);
      if (isBlank && /^\d$/.test(key)) return use("array", key === "0" || key === "1" ? blank(0) : undefined);
      if (path.filter((step) => step === key).length >= SAME_KEYS) return object[key];
      report(route, [...path, key], "read");
      if (Object.hasOwn(object, key)) return (object[key] = tracked(object[key], route, [...path, key]));
      return key in [] || key in String.prototype || key in Number.prototype ? method(key, proxy) : blank(key);
    },
    has(_, key) {
      if (typeof key === "symbol" || PROBED.has(key) || absent.has(key) || key in Object.prototype) return key in object;
      report(route, [...path, key], "read");
      return true;
    },
    ownKeys() {
      if (isBlank && !("*" in object) && path.at(-1) !== "*") object["*"] = {};
      return use("enumerated", Reflect.ownKeys(object));
    },
  };
}

function watchValidators() {
  watching = true;
  Array.isArray = (value) => {
    if (places.has(value) && !isArray(value)) report(route, places.get(value), "sized");
    return isArray(value);
  };
  // Every version of zod collects its issues so, also where the server goes on to hide them.
  Object.defineProperty(Array.prototype, "push", {
    value(...items) {
      const [issue] = items;
      if (reading && issue && !places.has(issue) && typeof issue === "object" && Object.hasOwn(issue, "code")) {
        const at = route;
        if (/^(invalid_|too_|unrecognized_keys)/.test(issue.code)) later(() => [at, placeOf(issue), "issue", plain(issue)]);
      }
      return push.apply(this, items);
    },
  });
}

// A tagged union is given the whole object, and complains of its tag.
function placeOf({ input, discriminator }) {
  return places.has(input) ? places.get(input).concat(discriminator ?? []) : null;
}

function plain({ code, path, expected, received, options, values, keys, validation, format, minimum, maximum, inclusive, type, origin }) {
  const bounds = [minimum, maximum].map((bound) => (typeof bound === "number" ? bound : undefined));
  return { code, path, expected, received, options, values, keys, validation, format, type, origin, inclusive, minimum: bounds[0], maximum: bounds[1] };
}

JSON.parse = function (text, reviver) {
  const value = parse(text, reviver);
  const mark = MARK.exec(typeof text === "string" ? text : Buffer.isBuffer(text) ? text.toString("latin1", 0, 32) : "");
  if (!mark) return value;
  if (!watching) watchValidators();
  route = parseInt(mark[1].replace(/ /g, "0").replace(/\t/g, "1"), 2);
  seen = new Set();
  report(route, [], "parsed");
  return tracked(value, route, []);
};

// A server that sleeps right after a reply is about to poll or retry. Other timers may be time limits.
function noteReply() {
  if (!justRead) setImmediate(() => (justRead = false));
  justRead = true;
}
for (const name of ["undici:request:trailers", "http.client.response.finish"]) require("diagnostics_channel").subscribe?.(name, noteReply);
const hastened = (ms) => (justRead && ms >= WAIT_MS[0] && ms <= WAIT_MS[1] ? ms / HASTE : ms);
const resolvesPromise = (callback) => typeof callback === "function" && String(callback) === "function () { [native code] }" && !callback.name;
globalThis.setTimeout = new Proxy(setTimeout, {
  apply: (set, self, [callback, ms, ...rest]) => set.call(self, callback, justRead && resolvesPromise(callback) ? hastened(ms) : ms, ...rest),
});
const timers = require("timers/promises"), sleep = timers.setTimeout;
timers.setTimeout = (ms, ...rest) => sleep(hastened(ms), ...rest);

// It would throw on a proxy.
const clone = globalThis.structuredClone;
globalThis.structuredClone = (value, options) => (places.has(value) ? value : clone(value, options));

process.on("exit", flush);
later(() => "loaded");
