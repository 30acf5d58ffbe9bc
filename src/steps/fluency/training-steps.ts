import { evaluate } from "./evaluate.ts";
import { train } from "./train.ts";

export const TRAINING_STEPS = [train, evaluate];
