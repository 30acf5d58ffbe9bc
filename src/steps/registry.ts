import type { Registry, Step } from "../engine/step.ts";
import { chunk } from "./acquire/chunk.ts";
import { read } from "./acquire/read.ts";
import { attribute } from "./attribution/attribute.ts";
import { align } from "./curate/align.ts";
import { decontaminate } from "./curate/decontaminate.ts";
import { dedup } from "./curate/dedup.ts";
import { filter } from "./curate/filter.ts";
import { language } from "./curate/language.ts";
import { nearDedup } from "./curate/near-dedup.ts";
import { normalize } from "./curate/normalize.ts";
import { split } from "./curate/split.ts";
import { map } from "./escape/map.ts";
import { sql } from "./escape/sql.ts";
import { compose } from "./fluency/compose.ts";
import { evaluate } from "./fluency/evaluate.ts";
import { perturb } from "./fluency/perturb.ts";
import { score } from "./fluency/score.ts";
import { train } from "./fluency/train.ts";
import { exportStep } from "./release/export.ts";
import { select } from "./release/select.ts";
import { generate } from "./synthesize/generate.ts";
import { judge } from "./synthesize/judge.ts";
import { sample } from "./synthesize/sample.ts";
import { validate } from "./synthesize/validate.ts";

const STEPS = [
  read,
  chunk,
  dedup,
  normalize,
  language,
  filter,
  align,
  nearDedup,
  decontaminate,
  split,
  sample,
  generate,
  validate,
  judge,
  perturb,
  score,
  compose,
  train,
  evaluate,
  attribute,
  select,
  exportStep,
  sql,
  map,
];

export const registry: Registry = new Map(STEPS.map((step) => [step.uses, step as unknown as Step]));
