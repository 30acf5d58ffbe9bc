import { execFile, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { crc32 } from "node:zlib";
import { onTestFinished } from "vitest";
import { definePipeline, rows, run, verify } from "../src/index.ts";
import { Database } from "../src/sql/database.ts";

export const CLI = resolve(import.meta.dirname, "../dist/cli.js");

/** A scratch folder with these files, removed when the test ends. Its name has the characters that paths trip on. */
export function workspace(files = {}) {
  const dir = mkdtempSync(join(tmpdir(), "corpus [é]='s-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  const path = (name) => join(dir, name);
  const write = (name, contents) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), contents);
  };
  for (const [name, contents] of Object.entries(files)) write(name, contents);
  return {
    dir,
    path,
    write,
    read: (name) => readFileSync(path(name), "utf8"),
    readJsonLines: (name) =>
      readFileSync(path(name), "utf8")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    /** Every file below a folder, with its bytes. */
    snapshot(folder) {
      const names = readdirSync(path(folder), { recursive: true }).filter((name) =>
        statSync(join(path(folder), name)).isFile(),
      );
      return Object.fromEntries(names.sort().map((name) => [name, readFileSync(join(path(folder), name), "latin1")]));
    },
    cli: (...args) => spawnSync(process.execPath, [CLI, ...args], { cwd: dir, encoding: "utf8", maxBuffer: 2 ** 28 }),
    /** The command line, without blocking a server in this process. `ended` gives its status and output. */
    start(...args) {
      let child = null;
      const ended = new Promise((resolve) => {
        child = execFile(process.execPath, [CLI, ...args], { cwd: dir }, (_, stdout, stderr) =>
          resolve({ status: child.exitCode, stdout, stderr }),
        );
      });
      return { child, ended };
    },
    /** Runs steps through the library, and checks the lineage of whatever they made. */
    async run(steps, { seed, ...options } = {}) {
      const pipeline = definePipeline({ seed, steps }, { baseDir: dir });
      const events = [];
      const runs = await run(pipeline, { threads: 1, onEvent: (event) => events.push(event), ...options });
      const { findings } = await verify(pipeline);
      if (findings.length > 0) throw new Error(JSON.stringify(findings));
      const sql = (query) => rows(pipeline, query);
      return {
        pipeline,
        events,
        sql,
        ran: events.filter(({ type }) => type === "done").map((event) => event.run.step),
        report: (step) => runs.find((each) => each.step === step).report,
        column: async (query) => (await sql(query)).map((row) => Object.values(row)[0]),
      };
    },
  };
}

export function jsonLines(records) {
  return records.map((record) => `${JSON.stringify(record)}\n`).join("");
}

/** Runs steps after a `read`, named raw, of these records. */
export function runOn(records, languages, steps, options) {
  const raw = { uses: "read", languages, sources: ["data.jsonl"] };
  return workspace({ "data.jsonl": jsonLines(records) }).run({ raw, ...steps }, options);
}

export function pairs(list) {
  return list.map(([source, target], id) => ({ id, source, target }));
}

export function documents(list) {
  return list.map((text, id) => ({ id, text }));
}

/** Runs SQL in a DuckDB of its own, to make and inspect files independently of the product's readers. */
export async function duck(sql) {
  const database = await Database.open({ threads: 1, memoryBytes: 2e8, spillDir: tmpdir() });
  try {
    return await database.rows(sql);
  } finally {
    database.close();
  }
}

export function seededRandom(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** Distinct made-up sentences. */
export function sentences(count, { words = 12, seed = 1 } = {}) {
  const random = seededRandom(seed);
  const syllable = () => "bdfgklmnprstvz"[Math.floor(random() * 14)] + "aeiou"[Math.floor(random() * 5)];
  return Array.from(
    { length: count },
    () => `${Array.from({ length: words }, () => syllable() + syllable() + syllable()).join(" ")}.`,
  );
}

/** A zip of stored members. */
export function zip(members) {
  const fields = (...pairs) =>
    Buffer.concat(pairs.map(([size, value]) => Buffer.from(new Uint32Array([value]).buffer, 0, size)));
  const [bodies, directory] = [[], []];
  for (const [name, contents] of Object.entries(members)) {
    const [label, data] = [Buffer.from(name), Buffer.from(contents)];
    const common = fields(
      [2, 20],
      [2, 0x800],
      [2, 0],
      [4, 0],
      [4, crc32(data)],
      [4, data.length],
      [4, data.length],
      [2, label.length],
      [2, 0],
    );
    directory.push(
      fields([4, 0x02014b50], [2, 20]),
      common,
      fields([2, 0], [2, 0], [2, 0], [4, 0], [4, Buffer.concat(bodies).length]),
      label,
    );
    bodies.push(fields([4, 0x04034b50]), common, label, data);
  }
  const [body, index, count] = [Buffer.concat(bodies), Buffer.concat(directory), Object.keys(members).length];
  return Buffer.concat([
    body,
    index,
    fields([4, 0x06054b50], [4, 0], [2, count], [2, count], [4, index.length], [4, body.length], [2, 0]),
  ]);
}
