/** A number as short as it can usefully be. */
export function short(value: number, digits = 4): string {
  if (Number.isInteger(value)) return `${value}`;
  const rounded = Number(value.toPrecision(digits));
  // 0.99999 is not 1.
  if (Number.isInteger(rounded) && digits < 12) return short(value, digits + 2);
  return Math.abs(value) < 1e-4 ? rounded.toExponential() : `${rounded}`;
}

export function percent(part: number, whole: number): string {
  const share = whole > 0 ? (100 * part) / whole : 0;
  // A few rows of a million are neither none nor all.
  if (part > 0 && share < 0.05) return "<0.1%";
  return part < whole && share >= 99.95 ? ">99.9%" : `${Number(share.toFixed(1))}%`;
}

export function asText(value: unknown): string {
  if (typeof value === "number") return short(value);
  if (Array.isArray(value) && value.every((each) => typeof each !== "object")) return value.map(asText).join(", ");
  return typeof value === "string" ? value : JSON.stringify(value);
}
