/** What `filter` and `align` reject of misaligned pairs, and keep of good ones, on their defaults. */
import { join } from "node:path";
import {
  freshFolder,
  ntrex,
  percent,
  printTable,
  runSteps,
  seededRandom,
  somaliSources,
  writeJsonLines,
} from "./support.ts";

const STEPS = { cleaned: { uses: "normalize" }, filtered: { uses: "filter" }, aligned: { uses: "align" } };

function shiftedTico(): void {
  const sources = somaliSources("all.en-so.tmx.zip");
  const query = runSteps(freshFolder("align"), {
    raw: { uses: "read", languages: ["en", "so"], sources },
    ...STEPS,
    repaired: { uses: "align", from: "cleaned", shifted: "repair" },
  });
  const labelled = `(SELECT *, position - min(position) OVER (PARTITION BY dataset) AS unit,
    dataset = 'tico' AND (unit BETWEEN 1160 AND 1702 OR unit >= 1858) AS shifted FROM raw)`;
  const [bad, good] = query(
    `SELECT count(*) AS rows, count(*) FILTER (id IN (SELECT id FROM aligned)) AS kept,
       count(*) FILTER (id IN (SELECT r.id FROM repaired r JOIN raw lender ON lender.id = r.target_from WHERE lender.position = r.position - 1)) AS repaired
     FROM ${labelled} GROUP BY shifted ORDER BY shifted DESC`,
  );
  printTable("TICO-19 all.en-so with NTREX and HornMT", [
    ["shifted units", "rejected", "good pairs", "kept", "shifted units repaired, on request"],
    [
      bad!.rows!,
      percent(bad!.rows! - bad!.kept!, bad!.rows!),
      good!.rows!,
      percent(good!.kept!, good!.rows!),
      percent(bad!.repaired!, bad!.rows!),
    ],
  ]);
}

function spoiledNtrex(title: string, languages: string[]): void {
  const english = ntrex("eng");
  const table = languages.map((language) => {
    const other = ntrex(language);
    const results = ["clean", "re-paired", "cut"].flatMap((mode) => {
      const random = seededRandom(3);
      const chosen = [...english.keys()].filter(() => mode !== "clean" && random() < 0.2);
      const order = chosen.map((line) => ({ line, draw: random() })).sort((a, b) => a.draw - b.draw);
      const targets = [...other];
      for (const [index, { line }] of order.entries()) {
        targets[line] =
          mode === "cut"
            ? other[line]!.slice(0, other[line]!.length / 2)
            : other[order[(index + 1) % order.length]!.line]!;
      }
      const folder = freshFolder("align");
      writeJsonLines(
        join(folder, "pairs.jsonl"),
        english.map((source, line) => ({ source, target: targets[line]!.toWellFormed(), bad: chosen.includes(line) })),
      );
      const query = runSteps(folder, {
        raw: { uses: "read", languages: ["en", language], sources: ["pairs.jsonl"] },
        ...STEPS,
      });
      const [good, bad] = query(
        `SELECT count(*) AS rows, count(*) FILTER (id IN (SELECT id FROM filtered)) AS filtered, count(*) FILTER (id IN (SELECT id FROM aligned)) AS kept
         FROM raw GROUP BY bad ORDER BY bad`,
      );
      return bad
        ? [percent(bad.rows! - bad.kept!, bad.rows!), percent(good!.kept!, good!.rows!)]
        : [percent(good!.filtered! - good!.kept!, good!.filtered!)];
    });
    return [language, ...results];
  });
  printTable(title, [
    ["NTREX", "clean: lost to align", "re-paired: rejected", "good kept", "cut: rejected", "good kept"],
    ...table,
  ]);
}

shiftedTico();
spoiledNtrex("A fifth of the pairs spoiled: the languages that the method was developed on", [
  "som",
  "deu",
  "swa",
  "zho-CN",
  "rus",
]);
spoiledNtrex("The same, in languages that it was not", [
  "amh",
  "arb",
  "fin",
  "fra",
  "hau",
  "hin",
  "jpn",
  "nld",
  "spa",
  "tha",
]);
