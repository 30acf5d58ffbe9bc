/** Each LLM operation once on real passages, and Dutch edits from a UniMorph table, for a reader to judge: DATA [MODEL] */
import { dataPath, freshFolder, printTable, runSteps } from "./support.ts";

const model = { api: "local", name: process.argv[3] ?? "HuggingFaceTB/SmolLM2-360M-Instruct", temperature: 0.7 };
const query = runSteps(freshFolder("fluency-pilot"), {
  news: {
    uses: "read",
    languages: ["nl"],
    sources: [{ path: dataPath("parallel/ntrex/newstest2019-ref.nld.txt"), format: "lines" }],
  },
  dutch: { uses: "perturb", operations: ["agreement", "inflection"], unimorph: dataPath("unimorph/nld") },
  raw: { uses: "read", sources: [dataPath("prose/originals.jsonl")] },
  passages: { uses: "chunk", characters: 200 },
  some: {
    uses: "sql",
    query: "FROM passages WHERE regexp_full_match(text, '[A-Z][^\\n]{120,}\\.\\s*') ORDER BY md5(id) LIMIT 36",
  },
  single: { uses: "perturb", method: "llm_single", pilot: true, severities: ["medium"], model },
  few: { uses: "select", from: "some", top: 4 },
  sampled: { uses: "perturb", method: "llm_sampled", model },
});
for (const step of ["dutch", "single", "sampled"]) {
  const fates = query(
    `SELECT 'kept', count(*) FROM ${step} UNION ALL SELECT reason, count(*) FROM ${step}_rejected GROUP BY 1`,
  );
  const shown = query(
    `SELECT operations[1], left([e.before || ' > ' || e.after FOR e IN edits]::VARCHAR, 150) FROM ${step} LIMIT 36`,
  );
  printTable(step, [...fates, ...shown].map(Object.values));
}
