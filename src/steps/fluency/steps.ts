import { compose } from "./compose.ts";
import { perturb } from "./perturb.ts";

export const FLUENCY_STEPS = [perturb, compose];
