/** DuckDB's types and values as Arrow's, and as the features that the Hugging Face datasets library declares. */
import {
  type DuckDBBlobValue,
  type DuckDBDateValue,
  type DuckDBDecimalValue,
  type DuckDBListValue,
  type DuckDBStructValue,
  type DuckDBTimestampNanosecondsValue,
  type DuckDBTimestampValue,
  type DuckDBType,
  DuckDBTypeId,
  type DuckDBValue,
} from "@duckdb/node-api";
import * as arrow from "apache-arrow";
import { UserError } from "../util/errors.ts";

export interface ArrowColumn {
  type: arrow.DataType;
  /** Its entry in the `features` of dataset_info.json. */
  feature: unknown;
  /** The buffers that hold these values, apart from the bitmap of nulls. */
  buffers(values: readonly DuckDBValue[]): object;
}

function bitmap(values: readonly DuckDBValue[], isSet: (value: DuckDBValue) => boolean): Uint8Array {
  const bits = new Uint8Array(Math.ceil(values.length / 8));
  for (let row = 0; row < values.length; row++) if (isSet(values[row]!)) bits[row >> 3]! |= 1 << (row & 7);
  return bits;
}

export function arrowData({ type, buffers }: ArrowColumn, values: readonly DuckDBValue[]): arrow.Data {
  const nullBitmap = bitmap(values, (value) => value !== null);
  return arrow.makeData({ type, length: values.length, nullBitmap, nullCount: -1, ...buffers(values) });
}

function offsetsOf(items: readonly { length: number }[]): Int32Array {
  const offsets = new Int32Array(items.length + 1);
  items.forEach(({ length }, row) => {
    if (offsets[row]! + length >= 2 ** 31) throw new UserError("some rows are too large for Arrow. Use parquet.");
    offsets[row + 1] = offsets[row]! + length;
  });
  return offsets;
}

function scalar(type: arrow.DataType, dtype: string, buffers: ArrowColumn["buffers"]): ArrowColumn {
  return { type, feature: { dtype, _type: "Value" }, buffers };
}

function fixedWidth<V>(type: arrow.DataType, dtype: string, unwrap = (value: V): unknown => value): ArrowColumn {
  return scalar(type, dtype, (values) => {
    const data = new type.ArrayType(values.length);
    for (const [row, value] of values.entries()) if (value !== null) data[row] = unwrap(value as V);
    return { data };
  });
}

function variableWidth(type: arrow.DataType, dtype: string, bytesOf: (value: DuckDBValue) => Uint8Array): ArrowColumn {
  return scalar(type, dtype, (values) => {
    const items = values.map((value) => (value === null ? Buffer.alloc(0) : bytesOf(value)));
    return { valueOffsets: offsetsOf(items), data: Buffer.concat(items) };
  });
}

function decimal(width: number, scale: number): ArrowColumn {
  return scalar(new arrow.Decimal(scale, width, 128), `decimal128(${width}, ${scale})`, (values) => {
    const halves = BigInt64Array.from(
      values.flatMap((each) => {
        const digits = (each as DuckDBDecimalValue | null)?.value ?? 0n;
        return [digits, digits >> 64n];
      }),
    );
    return { data: new Uint32Array(halves.buffer) };
  });
}

function list(item: ArrowColumn): ArrowColumn {
  return {
    type: new arrow.List(new arrow.Field("item", item.type, true)),
    // A plain array, since the name of the list feature differs between versions of the library.
    feature: [item.feature],
    buffers(values) {
      const lists = values.map((value) => (value as DuckDBListValue | null)?.items ?? []);
      return { valueOffsets: offsetsOf(lists), child: arrowData(item, lists.flat()) };
    },
  };
}

function struct(names: readonly string[], types: readonly DuckDBType[]): ArrowColumn {
  const fields = types.map(arrowColumn);
  return {
    type: new arrow.Struct(fields.map(({ type }, index) => new arrow.Field(names[index]!, type, true))),
    feature: Object.fromEntries(fields.map(({ feature }, index) => [names[index], feature])),
    buffers: (values) => ({
      children: fields.map((field, index) =>
        arrowData(
          field,
          values.map((value) => (value as DuckDBStructValue | null)?.entries[names[index]!] ?? null),
        ),
      ),
    }),
  };
}

const micros = (value: DuckDBTimestampValue): bigint => value.micros;

const SCALARS: Partial<Record<DuckDBTypeId, ArrowColumn>> = {
  [DuckDBTypeId.BOOLEAN]: scalar(new arrow.Bool(), "bool", (values) => ({ data: bitmap(values, Boolean) })),
  [DuckDBTypeId.TINYINT]: fixedWidth(new arrow.Int8(), "int8"),
  [DuckDBTypeId.SMALLINT]: fixedWidth(new arrow.Int16(), "int16"),
  [DuckDBTypeId.INTEGER]: fixedWidth(new arrow.Int32(), "int32"),
  [DuckDBTypeId.BIGINT]: fixedWidth(new arrow.Int64(), "int64"),
  [DuckDBTypeId.UTINYINT]: fixedWidth(new arrow.Uint8(), "uint8"),
  [DuckDBTypeId.USMALLINT]: fixedWidth(new arrow.Uint16(), "uint16"),
  [DuckDBTypeId.UINTEGER]: fixedWidth(new arrow.Uint32(), "uint32"),
  [DuckDBTypeId.UBIGINT]: fixedWidth(new arrow.Uint64(), "uint64"),
  [DuckDBTypeId.FLOAT]: fixedWidth(new arrow.Float32(), "float32"),
  [DuckDBTypeId.DOUBLE]: fixedWidth(new arrow.Float64(), "float64"),
  [DuckDBTypeId.DATE]: fixedWidth(new arrow.DateDay(), "date32", (value: DuckDBDateValue) => value.days),
  [DuckDBTypeId.TIME]: fixedWidth(new arrow.TimeMicrosecond(), "time64[us]", micros),
  [DuckDBTypeId.TIMESTAMP]: fixedWidth(new arrow.TimestampMicrosecond(), "timestamp[us]", micros),
  [DuckDBTypeId.TIMESTAMP_TZ]: fixedWidth(new arrow.TimestampMicrosecond("UTC"), "timestamp[us, tz=UTC]", micros),
  [DuckDBTypeId.TIMESTAMP_NS]: fixedWidth(
    new arrow.TimestampNanosecond(),
    "timestamp[ns]",
    (value: DuckDBTimestampNanosecondsValue) => value.nanos,
  ),
  [DuckDBTypeId.BLOB]: variableWidth(new arrow.Binary(), "binary", (value) => (value as DuckDBBlobValue).bytes),
};

/** Text, and any type that the datasets library lacks (JSON, a map, a UUID), as DuckDB prints it. */
const TEXT = variableWidth(new arrow.Utf8(), "string", (value) => Buffer.from(String(value)));

export function arrowColumn(type: DuckDBType): ArrowColumn {
  switch (type.typeId) {
    case DuckDBTypeId.LIST:
    case DuckDBTypeId.ARRAY:
      return list(arrowColumn(type.valueType));
    case DuckDBTypeId.STRUCT:
      return struct(type.entryNames, type.entryTypes);
    case DuckDBTypeId.DECIMAL:
      return decimal(type.width, type.scale);
    default:
      return SCALARS[type.typeId] ?? TEXT;
  }
}
