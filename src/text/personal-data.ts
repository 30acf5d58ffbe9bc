/** Masks contact details. The patterns lean towards leaving dates, versions, prices and other numbers alone. */
import { isIPv6 } from "node:net";

export const MASKS = ["email", "phone", "ip"] as const;
export type Mask = (typeof MASKS)[number];

const NAME = "[\\p{sc=Latin}\\p{sc=Cyrillic}\\p{sc=Greek}\\d_%+'-]";
const LABEL = "[\\p{sc=Latin}\\p{sc=Cyrillic}\\d-]{1,63}";
const EMAIL = new RegExp(
  `(?<!${NAME})(?!')${NAME}{1,64}(?:\\.${NAME}{1,64}){0,8}@(?:${LABEL}\\.){1,8}[a-zа-я]{2,24}`,
  "giu",
);

const OCTET = "(?:25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)";
const IPV4 = new RegExp(`(?<![\\w.]|\\b(?:version|section|v\\.?) )(?:${OCTET}\\.){3}${OCTET}(?!\\w|\\.\\d)`, "gi");
const IPV6_LIKE = /(?<![\w:])[\da-f]{0,4}(?::[\da-f]{0,4}){2,7}(?![\w:])/gi;

const PHONE = new RegExp(
  `(?<![\\w+/.,-]|\\d )(?:${[
    // International, with a plus or two zeros.
    "(?:\\+|00(?=[1-9]\\d{0,2} ))[1-9]\\d{0,2}(?:[ .-]?\\(\\d{1,4}\\))?(?:[ .-]?\\d){6,12}",
    // An area code in brackets.
    "(?:1[ -]?)?\\((?:0\\d{1,4}|[2-9]\\d\\d)\\)[ .-]?\\d{3,4}[ .-]?\\d{3,4}",
    // North American.
    "(?:1[.-])?[2-9]\\d\\d(?:-\\d{3}-|\\.\\d{3}\\.)\\d{4}",
    // National, with a leading zero.
    "0[1-9]\\d{0,3}[ /.-]?\\d(?:[ .-]?\\d){5,8}",
    // Chinese mobile.
    "1[3-9]\\d[ -]\\d{4}[ -]\\d{4}",
  ].join("|")})(?!\\w|[.,/-]\\d)`,
  "g",
);

function isPhoneNumber(match: string): boolean {
  const digits = match.replace(/\D/g, "").length;
  const isDate = /^\d\d[ /.-]\d\d[ /.-](?:19|20)\d\d\b/.test(match);
  // "+1 000 000 000" is an amount.
  const isRound = /000[ .]?000$/.test(match);
  return digits >= (match.startsWith("0") ? 9 : 8) && digits <= 15 && !isDate && !isRound;
}

const MASKERS: Record<Mask, (text: string) => string> = {
  email: (text) => (text.includes("@") ? text.replace(EMAIL, "[EMAIL]") : text),
  // At least three groups, so that a::b in source code stays.
  ip: (text) =>
    text
      .replace(IPV4, "[IP]")
      .replace(IPV6_LIKE, (match) =>
        isIPv6(match) && match.split(/:+/).filter(Boolean).length >= 3 && /\d/.test(match) ? "[IP]" : match,
      ),
  phone: (text) => text.replace(PHONE, (match) => (isPhoneNumber(match) ? "[PHONE]" : match)),
};

export function maskPersonalData(text: string, masks: readonly Mask[], onMask?: (mask: Mask) => void): string {
  if (!/[\d@]/.test(text)) return text;
  // Addresses first, since parts of them look like phone numbers.
  return (["email", "ip", "phone"] as const)
    .filter((mask) => masks.includes(mask))
    .reduce((current, mask) => {
      const masked = MASKERS[mask](current);
      if (masked !== current) onMask?.(mask);
      return masked;
    }, text);
}
