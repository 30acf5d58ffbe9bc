/** Prints a seeded sample of English agreement and inflection edits, for a reader to judge: DATA SEED [FILE] */
import { dataPath, freshFolder, runSteps } from "./support.ts";

const EACH = 100;
const [seed = "0", file = "prose/originals.jsonl"] = process.argv.slice(3);

for (const operation of ["agreement", "inflection"]) {
  // A step's name seeds its choices.
  const step = `${operation}_${seed}`;
  const query = runSteps(freshFolder("fluency-errors"), {
    raw: {
      uses: "read",
      languages: ["en"],
      sources: [{ path: dataPath(file), format: file.endsWith(".txt") ? "lines" : undefined }],
    },
    [step]: { uses: "perturb", operations: [operation] },
  });
  const [counts] = query(`SELECT count(*) AS edited, (SELECT count(*) FROM raw) AS texts FROM ${step}`);
  console.log(`\n${operation} fits ${counts!.edited} of ${counts!.texts} texts`);
  const sample = query<{ shown: string }>(
    `SELECT right(left(text, edit.start), 90) || '[' || edit.before || ' > ' || edit.after || ']'
       || substr(text, edit.start + length(edit.after) + 1, 50) AS shown
     FROM (SELECT id, text, edits[1] AS edit FROM ${step}) ORDER BY md5(id) LIMIT ${EACH}`,
  );
  for (const [index, { shown }] of sample.entries()) console.log(`${index + 1} ${shown.replace(/\s+/g, " ")}`);
}
