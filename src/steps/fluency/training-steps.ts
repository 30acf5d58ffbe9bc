export const TRAINING_STEPS = [];
