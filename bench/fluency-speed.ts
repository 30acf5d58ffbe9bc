/** corpusmith beside nlpaug on the operations that they share, from JSONL to JSONL. */
import { availableParallelism } from "node:os";
import { join, resolve } from "node:path";
import { proseCorpus } from "./fluency-corpus.ts";
import { corpusmithCommand, linesOf, peer, printTable, race } from "./support.ts";

const DOCUMENTS = Number(process.argv[3] ?? 24_248);
const ROUNDS = Number(process.argv[4] ?? 3);
/** Ours, and nlpaug's nearest action. */
const SHARED = { deletion: "crop", shuffle: "swap" };

const cores = availableParallelism();
const python = [join(peer("nlpaug", ["nlpaug==1.1.11"]), "python"), resolve(import.meta.dirname, "fluency_peers.py")];
const corpus = proseCorpus(DOCUMENTS);
const kept = (folder: string): number => linesOf(join(folder, "train.jsonl")).length;

const rows = Object.entries(SHARED).map(([operation, action]) => {
  const steps = {
    raw: { uses: "read", languages: ["en"], sources: [corpus] },
    clumsy: { uses: "perturb", operations: [operation] },
    release: { uses: "export", to: ".", card: false },
  };
  const [ours, theirs] = race(
    [
      { name: "corpusmith", prepare: (folder) => corpusmithCommand(folder, steps), kept },
      { name: "nlpaug", prepare: () => [...python, action, corpus, "train.jsonl", String(cores)], kept },
    ],
    ROUNDS,
  );
  const times = [ours!, theirs!].map(({ seconds, kept }) => `${seconds.toFixed(2)} s, ${kept} rows`);
  return [`${operation} (${action})`, ...times, `${(theirs!.seconds / ours!.seconds).toFixed(1)}x`];
});
printTable(`${DOCUMENTS} documents, ${cores} cores, median of ${ROUNDS}`, [
  ["", "corpusmith", "nlpaug", "time against ours"],
  ...rows,
]);
