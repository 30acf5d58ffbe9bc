/** All that is on show is in the address after "#", so every view can be reloaded and gone back to. */
import { useLayoutEffect, useState } from "preact/hooks";
import type { Filter, StepOutline } from "../../index.ts";

export type Route = Record<string, string | undefined>;

export interface ViewProps {
  step: StepOutline;
  route: Route;
}

export function linkTo(route: Route): string {
  return `#${new URLSearchParams(Object.entries(route).filter((entry): entry is [string, string] => !!entry[1]))}`;
}

export function rowLink(id: string): string {
  return linkTo({ row: id });
}

export function rejectsLink(step: string, reason?: string): string {
  const filters: Filter[] = reason ? [{ column: "reason", is: "=", value: reason }] : [];
  return linkTo({ step, view: "rejects", filters: reason && JSON.stringify(filters) });
}

/** For a change too small to go back to, such as a letter typed. */
export function amend(route: Route, changes: Route): void {
  location.replace(linkTo({ ...route, offset: undefined, ...changes }));
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  // A plain effect waits for the first paint, and would miss a change made before it.
  useLayoutEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  return Object.fromEntries(new URLSearchParams(hash.slice(1)));
}
