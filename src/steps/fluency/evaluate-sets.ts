/** Loads the labelled sets, and settles the role of each. */
import { relative } from "node:path";
import type { PlanContext } from "../../engine/step.ts";
import { labelledFiles, labelledRecords, publishedRole, readLabelledSet } from "../../formats/labelled/labelled-set.ts";
import type { Item, Role } from "../../formats/labelled/layouts.ts";
import { lastPlainSegment } from "../../formats/paths.ts";
import type { Located } from "../../formats/records.ts";
import { tableDigest } from "../../store/table.ts";
import { SettingError } from "../../util/errors.ts";
import { sha256OfJson } from "../../util/files.ts";
import { plural } from "../../util/units.ts";
import { type EvaluateContext, type EvaluateSettings, type SetSettings, setsOf } from "./evaluate-settings.ts";

export interface LoadedSet {
  name: string;
  role: Role;
  items: Item[];
  /** Its settings name a column of references, so any method that can take one gets it. */
  namesReference: boolean;
  /** Of its one file, or of the list of their checksums. */
  sha256: string;
  files: Record<string, string>;
}

function filesOf(baseDir: string, { path }: SetSettings, index: number): string[] {
  const files = path === undefined ? [] : labelledFiles(baseDir, path);
  if (path !== undefined && files.length === 0)
    throw new SettingError(
      ["sets", index],
      `there is no labelled file at ${path}. docs/scorers.md says where sets are from.`,
    );
  return files;
}

export function setFiles({ baseDir, settings }: PlanContext<EvaluateSettings>): string[] {
  return setsOf(settings).flatMap((set, index) => filesOf(baseDir, set, index));
}

async function* stepRecords({ database, project, runOf }: EvaluateContext, step: string): AsyncGenerator<Located[]> {
  const { table } = runOf(step);
  for (const shard of table.shardRows.keys()) {
    const rows = await database.rows(`FROM ${project.view(table, { shard })}`);
    yield rows.map((fields) => ({ fields, place: `step "${step}"` }));
  }
}

function nameOf(path: string, layout?: string): string {
  const stem = (lastPlainSegment(path) ?? layout ?? "set").replace(/(?<=.)\..*/, "").toLowerCase();
  return !layout || stem.includes(layout) ? stem : `${layout} ${stem}`;
}

async function loadSet(context: EvaluateContext, settings: SetSettings, index: number): Promise<LoadedSet> {
  const { baseDir, project } = context;
  const { step, path = step!, columns } = settings;
  const paths = filesOf(baseDir, settings, index);
  const set = await readLabelledSet(step ? stepRecords(context, step) : labelledRecords(paths, columns), settings);
  if (set.items.length === 0) throw new SettingError(["sets", index], `${path} has no labelled text.`);

  const published = publishedRole(set, step ? [""] : paths);
  const { role = published ?? "final" } = settings;
  if (role === "external-dev" && published !== undefined && published !== role)
    throw new SettingError(
      ["sets", index, "role"],
      `this is a ${published} set of ${set.layout}, so it can pick nothing.`,
    );
  const { name = nameOf(path, set.layout) } = settings;
  context.count("incomplete_items", set.incomplete);
  if (set.incomplete > 0) context.note(`${name}: left out ${plural(set.incomplete, "item")} with no text or no label.`);

  const files: Record<string, string> = step ? { [step]: tableDigest(context.runOf(step).table) } : {};
  for (const file of paths) files[relative(baseDir, file)] = (await project.digests.of(file))!;
  const digests = Object.values(files);
  const sha256 = digests.length > 1 ? sha256OfJson(digests) : digests[0]!;
  return { name, role, items: set.items, namesReference: columns?.reference !== undefined, files, sha256 };
}

/** A set that picks must not be a final one under another name. Sets that merely share a stock phrase are apart. */
function assertApart(sets: LoadedSet[]): void {
  for (const final of sets.filter(({ role }) => role === "final")) {
    const texts = new Set(final.items.map(({ text }) => text));
    const repeats = ({ role, items }: LoadedSet): boolean =>
      role === "external-dev" &&
      items.filter(({ text }) => texts.has(text)).length > Math.min(items.length, texts.size) / 2;
    const index = sets.findIndex(repeats);
    if (index >= 0)
      throw new SettingError(
        ["sets", index],
        `it has the texts of the final set "${final.name}", so it can pick nothing.`,
      );
  }
}

export async function loadSets(context: EvaluateContext): Promise<LoadedSet[]> {
  const sets: LoadedSet[] = [];
  for (const [index, settings] of setsOf(context.settings).entries()) {
    const set = await loadSet(context, settings, index);
    sets.push(sets.some(({ name }) => name === set.name) ? { ...set, name: `${set.name} ${index + 1}` } : set);
  }
  assertApart(sets);
  return sets;
}
