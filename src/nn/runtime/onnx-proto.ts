/** The few ONNX messages that we write, in protobuf's wire format. Field numbers are those of onnx.proto. */
import type { DataType, Shape } from "../graph/tensor.ts";

/** An encoded message, or some of its fields. */
export type Message = Buffer;
export type ElementType = DataType | "bool" | "uint8";
export type Attribute = number | string | readonly number[] | { float: number } | { graph: Message };

export const ELEMENT_TYPES: Record<ElementType, number> = {
  float32: 1,
  uint8: 2,
  int8: 3,
  int64: 7,
  bool: 9,
  float16: 10,
  bfloat16: 16,
};
const IR_VERSION = 10;
const OPSETS = { "": 21, "com.microsoft": 1 };

function varint(value: number): number[] {
  const bytes: number[] = [];
  // A negative number takes all 64 bits.
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}

type Value = number | string | Uint8Array;

/** A message from its fields by number. A list is a repeated field. */
function message(fields: Record<number, Value | readonly Value[] | undefined>): Message {
  const parts: Uint8Array[] = [];
  for (const [number, values] of Object.entries(fields)) {
    for (const value of [values ?? []].flat() as Value[]) {
      const tag = Number(number) << 3;
      if (typeof value === "number") parts.push(Buffer.from([...varint(tag), ...varint(value)]));
      else {
        const bytes = typeof value === "string" ? Buffer.from(value) : value;
        parts.push(Buffer.from([...varint(tag | 2), ...varint(bytes.length)]), bytes);
      }
    }
  }
  return Buffer.concat(parts);
}

function attributeProto([name, value]: [string, Attribute]): Message {
  if (typeof value === "number") return message({ 1: name, 3: value, 20: 2 });
  if (typeof value === "string") return message({ 1: name, 4: value, 20: 3 });
  if ("graph" in value) return message({ 1: name, 6: value.graph, 20: 5 });
  if (!("float" in value)) return message({ 1: name, 8: value, 20: 7 });
  const fixed32 = Buffer.from([(2 << 3) | 5, 0, 0, 0, 0]);
  fixed32.writeFloatLE(value.float, 1);
  return Buffer.concat([message({ 1: name, 20: 1 }), fixed32]);
}

/** `operator` may start with a domain, as in "com.microsoft:QuickGelu". */
export function nodeProto(
  operator: string,
  inputs: readonly string[],
  outputs: readonly string[],
  attributes: Record<string, Attribute> = {},
): Message {
  const [type, domain] = operator.split(":").reverse();
  const encoded = Object.entries(attributes).map(attributeProto);
  return message({ 1: inputs, 2: outputs, 3: outputs[0], 4: type, 5: encoded, 7: domain });
}

/** Without `bytes`, its data is external, in a file of the tensor's own name. */
export function tensorProto(name: string, type: DataType, shape: Shape, bytes?: Uint8Array): Message {
  const data = bytes ? { 9: bytes } : { 13: message({ 1: "location", 2: name }), 14: 1 };
  return message({ 1: shape, 2: ELEMENT_TYPES[type], 8: name, ...data });
}

export interface ValueType {
  type: ElementType;
  /** Left out, any shape will do. */
  shape?: Shape;
  isSequence?: boolean;
}

export function valueProto(name: string, { type, shape, isSequence }: ValueType): Message {
  const dims = shape?.map((size) => message(typeof size === "number" ? { 1: size } : { 2: size }));
  const tensor = message({ 1: message({ 1: ELEMENT_TYPES[type], 2: dims && message({ 1: dims }) }) });
  return message({ 1: name, 2: isSequence ? message({ 4: message({ 1: tensor }) }) : tensor });
}

export function graphProto(parts: Record<"nodes" | "initializers" | "inputs" | "outputs", Message[]>): Message {
  return message({ 1: parts.nodes, 2: "graph", 5: parts.initializers, 11: parts.inputs, 12: parts.outputs });
}

export function modelProto(graph: Message): Message {
  const opsets = Object.entries(OPSETS).map(([domain, version]) => message({ 1: domain, 2: version }));
  return message({ 1: IR_VERSION, 7: graph, 8: opsets });
}
