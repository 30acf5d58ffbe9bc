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

/** JSON has no NaN or infinity, so those become null. */
function finite({ name, type }: TypedColumn): string {
  const column = identifier(name);
  if (type === "DOUBLE" || type === "FLOAT") return `CASE WHEN isfinite(${column}) THEN ${column} END`;
  if (!/\b(DOUBLE|FLOAT)\b/.test(type)) return column;
  // Inside a list or a struct, they are the bare words. Each gets a mark, as does each string, whose mark is then removed.
  const json = `to_json(${column})::VARCHAR`;
  const marked = `regexp_replace(${json}, '("(?:[^"\\\\]|\\\\.)*")|NaN|-?Infinity', '\\1' || chr(1), 'g')`;
  const mended = `replace(replace(${marked}, '"' || chr(1), '"'), chr(1), 'null')`;
  return `(CASE WHEN contains(${json}, 'NaN') OR contains(${json}, 'Infinity') THEN ${mended} ELSE ${json} END)::JSON`;
}

export function jsonObjectOf(columns: readonly TypedColumn[]): string {
  const entries = columns.map((column) => `${literal(column.name)}, ${finite(column)}`);
  return `json_object(${entries.join(", ")})::VARCHAR`;
}
