import type { Model } from "../settings.ts";
import { anthropic } from "./anthropic.ts";
import { gemini } from "./gemini.ts";
import { openai } from "./openai.ts";
import type { Protocol } from "./protocol.ts";
import { placedOnVertex, vertex } from "./vertex.ts";

const PROTOCOLS = { openai, anthropic, gemini, vertex };

/** Sends nothing, and needs no key yet. */
export function connect(model: Model): Protocol {
  return PROTOCOLS[model.api as keyof typeof PROTOCOLS](placed(model));
}

export function placed(model: Model): Model {
  return model.api === "vertex" ? placedOnVertex(model) : model;
}
