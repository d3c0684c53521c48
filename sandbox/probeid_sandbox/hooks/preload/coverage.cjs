// Reports which blocks of a server's own files ran for each answer. See probeid/code/coverage/collector.py.
"use strict";
const fs = require("fs");
const { Socket } = require("net");
const { dirname } = require("path");
const { Readable } = require("stream");
const { fileURLToPath } = require("url");

const { stringify } = JSON;
const folders = new Set(JSON.parse(process.env.PROBEID_HOOK_COVERAGE));
const session = new (require("inspector").Session)();
let reports = 0;
let kind = "start";

function report() {
  session.post("Profiler.takePreciseCoverage", (error, taken) => {
    let lines = "";
    for (const { url, functions } of error ? [] : taken.result) {
      const path = url.startsWith("file:") ? fileURLToPath(url) : url;
      if (!folders.has(dirname(path))) continue;
      const counts = functions.map(({ functionName, ranges }) => [
        functionName,
        ranges.map(({ startOffset, endOffset, count }) => [startOffset, endOffset, count]),
      ]);
      lines += `${stringify([kind, path, counts])}\n`;
    }
    if (lines) fs.writeFileSync(`/tmp/.coverage-${process.pid}-${reports++}`, lines);
  });
}

const { push } = Readable.prototype;
Readable.prototype.push = function (chunk, encoding) {
  if (this.fd === 0 && chunk && chunk.includes('"tools/call"')) kind = "blocks";
  return push.call(this, chunk, encoding);
};

// An answer is held back until its report is on the disk.
const { write } = Socket.prototype;
Socket.prototype.write = function (...parts) {
  if (this.fd === 1) report();
  return write.apply(this, parts);
};
const { writeSync } = fs;
fs.writeSync = function (fd, ...parts) {
  if (fd === 1) report();
  return writeSync(fd, ...parts);
};

session.connect();
session.post("Profiler.enable");
session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
process.on("exit", report);
