/** The `is_valid` column, by which `validate` or the user marks rows that are not to be sent or trained on. */
import type { Row } from "../sql/database.ts";
import { type Column, columnNamed, type Schema } from "../store/record.ts";

const VALID = "is_valid";

export interface Validity {
  /** As the input spells it. */
  name: string;
  /** Absent where the input has none. */
  column?: Column;
  reads: string[];
  isInvalid(row: Row): boolean;
}

export function validityOf(input: Schema): Validity {
  const column = columnNamed(input, VALID);
  const name = column?.name ?? VALID;
  return {
    name,
    column,
    reads: column ? [name] : [],
    // A table that came from CSV has text where others have true and false.
    isInvalid: (row) => column !== undefined && /^(false|0)$/i.test(String(row[name])),
  };
}
