// Usage: node download_server.js FILE LOG
// Prints its URL, answers every request with FILE, and lists the requests in LOG.
"use strict";
const fs = require("fs");
const http = require("http");

const [file, log] = process.argv.slice(2);
const body = fs.readFileSync(file);
fs.writeFileSync(log, "");
const server = http.createServer((request, response) => {
  fs.appendFileSync(log, `${request.url}\n`);
  response.end(body);
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/`));
