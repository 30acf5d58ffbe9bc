export const FLUENCY_STEPS = [];
