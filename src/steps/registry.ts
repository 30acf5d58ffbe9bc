import type { Registry, Step } from "../engine/step.ts";
import { read } from "./acquire/read.ts";
import { dedup } from "./curate/dedup.ts";
import { filter } from "./curate/filter.ts";
import { language } from "./curate/language.ts";
import { nearDedup } from "./curate/near-dedup.ts";
import { normalize } from "./curate/normalize.ts";
import { split } from "./curate/split.ts";
import { map } from "./escape/map.ts";
import { sql } from "./escape/sql.ts";
import { exportStep } from "./release/export.ts";

const STEPS = [read, dedup, normalize, language, filter, nearDedup, split, exportStep, sql, map];

export const registry: Registry = new Map(STEPS.map((step) => [step.uses, step as unknown as Step]));
