// Reports which blocks of a server's own files have run. See probeid/code/coverage/collector.py.
"use strict";
const fs = require("fs");
const { dirname } = require("path");
const { Readable } = require("stream");
const { fileURLToPath } = require("url");

const { stringify } = JSON;
const folders = new Set(JSON.parse(process.env.PROBEID_HOOK_COVERAGE));
const session = new (require("inspector").Session)();
let reports = 0;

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
      lines += `${stringify([reports ? "blocks" : "start", path, counts])}\n`;
    }
    if (lines) fs.writeFileSync(`/tmp/.coverage-${process.pid}-${reports++}`, lines);
  });
}

// Taking coverage costs far more than most calls, so it is done when asked: a request for the tools asks.
const { push } = Readable.prototype;
Readable.prototype.push = function (chunk, encoding) {
  if (this.fd === 0 && chunk && chunk.includes('"tools/list"')) report();
  return push.call(this, chunk, encoding);
};

session.connect();
session.post("Profiler.enable");
session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
process.on("exit", report);
