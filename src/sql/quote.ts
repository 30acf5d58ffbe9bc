export function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function literal(text: string): string {
  const quoted = `'${text.replaceAll("'", "''")}'`;
  // SQL text cannot hold a NUL.
  return text.includes("\0") ? `(${quoted.replaceAll("\0", "' || chr(0) || '")})` : quoted;
}

export function literalList(texts: readonly string[]): string {
  return `[${texts.map(literal).join(", ")}]::VARCHAR[]`;
}

/** Scans exactly these files: their paths are neither globs nor Hive partitions. */
export function parquetScan(paths: readonly string[], options = ""): string {
  const exact = paths.map((path) => literal(path.replace(/[[*?]/g, "[$&]")));
  return `read_parquet([${exact.join(", ")}], hive_partitioning = false${options})`;
}

export interface TypedColumn {
  name: string;
  /** A DuckDB type name. */
  type: string;
}

export function isNumeric({ type }: TypedColumn): boolean {
  return /^(U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|DECIMAL\(.*\))$/.test(type);
}

/** One JSON object for a row. JSON has no NaN or infinity, so those become null. */
export function jsonObjectOf(columns: readonly TypedColumn[]): string {
  const entries = columns.map(({ name, type }) => {
    const column = identifier(name);
    const value = type === "DOUBLE" || type === "FLOAT" ? `CASE WHEN isfinite(${column}) THEN ${column} END` : column;
    return `${literal(name)}, ${value}`;
  });
  return `json_object(${entries.join(", ")})::VARCHAR`;
}
