/** Jinja templates over a row's columns. Jinja prints nothing for a value that is missing; here that is an error. */
import { Environment, Interpreter, parse, tokenize } from "@huggingface/jinja";
import { messageOf, UserError } from "../util/errors.ts";

type Node = { type: string; [field: string]: unknown };

/** The row has no value where the template needs one. */
export class MissingValue extends UserError {}

const range = (...[from, to, step = 1]: number[]): number[] =>
  to === undefined
    ? range(0, from!)
    : Array.from({ length: Math.max(0, Math.ceil((to - from!) / step)) }, (_, index) => from! + index * step);
const GLOBALS = { true: true, false: false, none: null, True: true, False: false, None: null, range };
const BUILT_IN = [...Object.keys(GLOBALS), "namespace", "loop", "caller", "varargs", "kwargs"];
const PRINTED = /^(Identifier|MemberExpression|Ternary|BinaryExpression|FilterExpression)$/;

/** How a variable is used: as it is, in a test that allows null, or in one that allows no such column. */
type Use = "needed" | "nullable" | "optional";

function isNode(value: unknown): value is Node {
  return typeof (value as Node | undefined)?.type === "string";
}

/** The name of the filter that a node applies, with or without arguments. */
function filterOf({ filter }: Node): unknown {
  return isNode(filter) ? ((filter.callee ?? filter) as Node).value : undefined;
}

function visit(value: unknown, use: Use, found: (name: string, use: Use | "bound") => void): void {
  if (Array.isArray(value) || value instanceof Map) for (const item of value) visit(item, use, found);
  if (!isNode(value)) return;
  const bind = (target: unknown): void => visit(target, use, (name) => found(name, "bound"));
  if (value.type === "Identifier") found(value.value as string, use);
  const isGuard =
    /^(un)?defined$/.test(value.type === "TestExpression" ? String((value.test as Node).value) : "") ||
    filterOf(value) === "default";
  const isTest = value.type === "TestExpression" || (value.operator as Node | undefined)?.value === "or";
  for (const [field, child] of Object.entries(value)) {
    const isName =
      field === "key" ||
      (field === "property" && !value.computed) ||
      (field === "test" && value.type === "TestExpression");
    if (isName) continue;
    if (field === "filter") visit((child as Node).args, use, found);
    else if (["loopvar", "assignee", "name", "callerArgs"].includes(field)) bind(child);
    else if (field === "args" && value.type === "Macro") bind((child as Node[]).map((each) => each.key ?? each));
    else if (isGuard) visit(child, "optional", found);
    else
      visit(child, use === "needed" && (isTest || field === "test" || field === "condition") ? "nullable" : use, found);
  }
}

/** The expression for a column, whatever its name. Jinja's own names are ASCII words. */
export function variableFor(name: string): string {
  return `column(${JSON.stringify(name)})`;
}

/** Turns each `column("a name")` into a variable of that name. */
function resolveColumns(value: unknown): void {
  if (Array.isArray(value) || value instanceof Map) for (const item of value) resolveColumns(item);
  if (!isNode(value)) return;
  const [name] = (value.callee as Node | undefined)?.value === "column" ? (value.args as Node[]) : [];
  if (name?.type === "StringLiteral")
    Object.assign(value, { type: "Identifier", value: name.value, callee: undefined });
  else resolveColumns(Object.values(value));
}

function nameOf(node: Node): string {
  if (node.type !== "MemberExpression") return node.type === "Identifier" ? String(node.value) : "an expression";
  return `${nameOf(node.object as Node)}.${(node.property as Node).value ?? "?"}`;
}

/** Wraps each expression whose value is printed, so that the interpreter can tell it from one that is only tested. */
function markPrinted(statements: Node[]): void {
  statements.forEach((node, index) => {
    if (PRINTED.test(node.type)) statements[index] = { type: "Printed", node };
    else
      for (const block of [node.body, node.alternate, node.defaultBlock]) if (Array.isArray(block)) markPrinted(block);
  });
}

class StrictInterpreter extends Interpreter {
  override evaluate(...[statement, scope]: Parameters<Interpreter["evaluate"]>): ReturnType<Interpreter["evaluate"]> {
    if (statement?.type === "FilterExpression") this.checkJoin(statement as Node, scope);
    if (statement?.type !== "Printed") return super.evaluate(statement, scope);
    const node = (statement as Node).node as Node;
    const value = this.evaluate(node, scope);
    if (value.type === "NullValue") throw new MissingValue(`"${nameOf(node)}" has no value.`);
    if (value.type === "UndefinedValue") throw new UserError(`"${nameOf(node)}" is not defined.`);
    return value;
  }

  /** The library joins structs as "[object Map]". */
  private checkJoin(node: Node, scope: Environment): void {
    if (filterOf(node) !== "join") return;
    const { value: items } = super.evaluate(node.operand as Node, scope);
    if (Array.isArray(items) && items.some(({ type }) => type === "ObjectValue"))
      throw new UserError(`structs cannot be joined. Take a field of each first: map(attribute="NAME") | join.`);
  }
}

function plain(value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  if (value instanceof Date) return value.toISOString().replace(/T00:00:00\.000Z$/, "");
  if (Array.isArray(value)) return value.map(plain);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, plain(each)]));
}

export class Template {
  /** The columns that it reads, and how. */
  readonly variables = new Map<string, Use>();
  private readonly program: ReturnType<typeof parse>;
  /** Most templates are only text and variables, which need no interpreter. */
  private readonly pieces?: { text?: string; name?: string }[];
  private readonly globals = new Environment();

  constructor(readonly source: string) {
    try {
      this.program = parse(tokenize(source.replaceAll("\r\n", "\n"), { lstrip_blocks: true, trim_blocks: true }));
    } catch (error) {
      throw new UserError(`this is not a valid Jinja template: ${messageOf(error)}`);
    }
    const body = this.program.body as Node[];
    resolveColumns(body);
    const bound = new Set(BUILT_IN);
    const strictness = ["needed", "nullable", "optional"];
    visit(body, "needed", (name, use) => {
      if (use === "bound") bound.add(name);
      else if (strictness.indexOf(use) > strictness.indexOf(this.variables.get(name)!)) this.variables.set(name, use);
    });
    // A name that the template sets may be a column too.
    for (const name of bound) if (this.variables.has(name)) this.variables.set(name, "optional");
    if (
      body.every(
        ({ type, value }) => type === "StringLiteral" || (type === "Identifier" && !bound.has(value as string)),
      )
    ) {
      this.pieces = body.map(({ type, value }) => ({ [type === "Identifier" ? "name" : "text"]: value as string }));
    }
    markPrinted(body);
    for (const [name, value] of Object.entries(GLOBALS)) this.globals.set(name, value);
  }

  /** Values are only ever printed, so text that looks like a template stays as it is. */
  render(row: Record<string, unknown>): string {
    if (this.pieces?.every(({ name }) => name === undefined || typeof row[name] === "string")) {
      let text = "";
      for (const piece of this.pieces) text += piece.text ?? row[piece.name!];
      return text;
    }
    const scope = new Environment(this.globals);
    for (const [name, use] of this.variables) {
      if (!Object.hasOwn(row, name)) continue;
      if (row[name] === null && use === "needed") throw new MissingValue(`"${name}" has no value.`);
      scope.variables.delete(name);
      // So that "default" fills in a null, as it does an absent column.
      if (row[name] !== null || use !== "optional") scope.set(name, plain(row[name]));
    }
    return new StrictInterpreter(scope).run(this.program).value as string;
  }
}
