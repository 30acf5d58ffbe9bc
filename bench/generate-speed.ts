/** Requests for each CPU-second, beside Bespoke Curator and distilabel, against one loopback server; and memory at scale. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join, resolve } from "node:path";
import { corpusmithCommand, dataPath, freshFolder, linesOf, peer, printTable } from "./support.ts";

const [ROWS, SCALE] = (process.argv[3] ?? "10000,1000000").split(",").map(Number) as [number, number?];
const FEW_ROWS = 100;
const AT_ONCE = 64;
const texts = linesOf(dataPath("prose/originals.jsonl")).map((line) =>
  (JSON.parse(line).text as string).slice(0, 500).toWellFormed(),
);

let served = 0;
const server = createServer((request, response) => {
  request.resume().on("end", () => {
    const message = {
      role: "assistant",
      content: `<Q>${texts[served++ % texts.length]!.slice(0, 300).toWellFormed()}?</Q>`,
    };
    const usage = { prompt_tokens: 120, completion_tokens: 70, total_tokens: 190 };
    response.setHeader("content-type", "application/json");
    response.end(
      JSON.stringify({
        id: "1",
        object: "chat.completion",
        created: 1,
        model: "gpt-4o-mini",
        choices: [{ index: 0, message, finish_reason: "stop" }],
        usage,
      }),
    );
  });
});
await once(server.listen(0, "127.0.0.1"), "listening");
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;

type Contender = (folder: string) => string[];

const ours: Contender = (folder) =>
  corpusmithCommand(folder, {
    raw: { uses: "read", sources: ["rows.jsonl"] },
    asked: {
      uses: "generate",
      model: { api: "openai", name: "gpt-4o-mini", base_url: url, concurrency: AT_ONCE },
      template: "Write a question about: {{ text }}",
      extract: { patterns: { question: "<Q>(.*?)</Q>" } },
    },
    release: { uses: "export", to: ".", card: false },
  });

function python(name: string, packages: string[], interpreter?: string): Contender {
  const program = join(peer(name, packages, interpreter), "python");
  return () => [program, resolve("bench/generate_peers.py"), name, url, `${AT_ONCE}`];
}

/** CPU time is the whole process's, with its children's, and not the server's. */
async function measure(
  contender: Contender,
  rows: number,
): Promise<{ cpu: number; seconds: number; megabytes: number }> {
  const folder = freshFolder("generate");
  for (let start = 0; start < rows; start += 10_000) {
    const ids = Array.from({ length: Math.min(10_000, rows - start) }, (_, index) => start + index);
    appendFileSync(
      join(folder, "rows.jsonl"),
      ids.map((id) => `${JSON.stringify({ id, text: `${id}. ${texts[id % texts.length]}` })}\n`).join(""),
    );
  }
  const before = served;
  const script = 'time -o time.txt -f "%e %U %S %M" "$@" >log.txt 2>&1 && wc -l <train.jsonl >>time.txt';
  const [status] = await once(
    spawn("sh", ["-c", script, "sh", ...contender(folder)], {
      cwd: folder,
      env: { ...process.env, OPENAI_API_KEY: "dummy" },
    }),
    "exit",
  );
  const [seconds, user, system, kilobytes, written] = readFileSync(join(folder, "time.txt"), "utf8")
    .split(/\s+/)
    .map(Number);
  if (status !== 0 || written !== rows || served - before < rows)
    throw new Error(`It did not finish. See ${join(folder, "log.txt")}`);
  return { cpu: user! + system!, seconds: seconds!, megabytes: Math.round((kilobytes! * 1024) / 1e6) };
}

const contenders = {
  corpusmith: ours,
  ...(ROWS > 0 && {
    // It pins a pandas that has no build for a later Python.
    curator: python("curator", ["bespokelabs-curator"], "python3.12"),
    distilabel: python("distilabel", ["distilabel[openai]", "requests"]),
  }),
};
const table: (string | number)[][] = [
  ["", "rows", "seconds", "CPU s", "requests / CPU s", "without start-up", "peak MB"],
];
for (const [name, contender] of Object.entries(contenders)) {
  const few = await measure(contender, FEW_ROWS);
  table.push([name, FEW_ROWS, few.seconds, few.cpu.toFixed(2), Math.round(FEW_ROWS / few.cpu), "", few.megabytes]);
  for (const rows of [ROWS, name === "corpusmith" && SCALE].filter(Boolean) as number[]) {
    const { seconds, cpu, megabytes } = await measure(contender, rows);
    table.push([
      name,
      rows,
      seconds,
      cpu.toFixed(2),
      Math.round(rows / cpu),
      Math.round((rows - FEW_ROWS) / (cpu - few.cpu)),
      megabytes,
    ]);
  }
}
printTable("read, generate with one pattern, export", table);
server.close();
