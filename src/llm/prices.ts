/** What replies cost, from the user's prices or the list that comes with @pydantic/genai-prices. It is never updated online. */
import type { ModelPrice } from "@pydantic/genai-prices";
import { toArray } from "../util/collections.ts";
import type { Usage } from "./chat.ts";
import type { Model } from "./settings.ts";

/** In US dollars. */
export type Pricer = (usage: Usage, isBatch?: boolean) => number;

function costAt(rates: ModelPrice, { input, output, cached = 0, cacheWrite = 0 }: Usage): number {
  // A long prompt moves the whole request to a dearer tier.
  const rate = (name: string): number | undefined => {
    const price = rates[name];
    return typeof price === "object"
      ? (price.tiers.findLast(({ start }) => input > start)?.price ?? price.base)
      : price;
  };
  const plain = rate("input_mtok") ?? 0;
  const prompt =
    (input - cached - cacheWrite) * plain +
    cached * (rate("cache_read_mtok") ?? plain) +
    cacheWrite * (rate("cache_write_mtok") ?? plain);
  return (prompt + output * (rate("output_mtok") ?? 0)) / 1e6;
}

/** Undefined where the price is unknown. */
export async function pricerFor({ api, name, price, base_url, server }: Model): Promise<Pricer | undefined> {
  if (price) {
    const rates = { input_mtok: price.input, output_mtok: price.output, cache_read_mtok: price.cached_input };
    return (usage, isBatch) => costAt(rates, usage) * (isBatch ? 0.5 : 1);
  }
  if (api === "local" || server) return () => 0;
  const { calcPrice, findProvider } = await import("@pydantic/genai-prices");
  const [url] = toArray(base_url);
  const providerId =
    (url && findProvider({ providerApiUrl: url })?.id) || (api === "gemini" || api === "vertex" ? "google" : api);
  const [online, batch] = [undefined, { processing: "batch" }].map(
    (priceContext) => calcPrice({}, name.replace(/^.*\bmodels\//, ""), { providerId, priceContext })?.model_price,
  );
  return online && ((usage, isBatch) => costAt(isBatch ? batch! : online, usage));
}
