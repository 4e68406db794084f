import { statSync } from "node:fs";
import { Client, readBody } from "../lib/http.js";

/** @type {import("../lib/types.js").Scenario} */
export const size = {
  name: "size",
  title: "The program, and what a browser loads for the first page",
  systems: ["forge"],
  rounds: 1,
  concurrency: 1,
  columns: [
    { key: "binary", label: "The program, MB", digits: 1 },
    { key: "page", label: "Today with all that it loads, compressed, kB", digits: 0 },
  ],
  targets: [
    { key: "binary", of: "value", is: "at most", bound: 50 },
    { key: "page", of: "value", is: "at most", bound: 500 },
  ],

  async measure({ start, notes }) {
    const { url, client } = await start();
    const html = String(await readBody(await client.open("/")));
    const assets = html.matchAll(/(?:href|src)="(\/[^"]+\.(?:wasm|js|css|svg|woff2)[^"]*)"/g);
    const compressing = new Client(url, { ...client.headers, "accept-encoding": "br, gzip" });
    let page = 0;
    for (const path of new Set(["/", ...Array.from(assets, ([, path]) => path)])) {
      const kilobytes = (await readBody(await compressing.open(path))).length / 1000;
      notes.push(`\`${path}\`: ${kilobytes.toFixed(1)} kB`);
      page += kilobytes;
    }
    return { binary: statSync(String(process.env.FORGE_BIN)).size / 1e6, page };
  },
};
