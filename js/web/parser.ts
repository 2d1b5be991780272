// Parses NumPy-like expressions, with Python's precedence.

export type Expression =
  | { kind: "number"; value: number }
  | { kind: "name"; name: string }
  | { kind: "call"; name: string; operands: Expression[] };

const TOKEN = /(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[a-z_]\w*|\*\*|\.T\b|\S/gi;
/** The left-associative operators and the functions they stand for, loosest first. */
const LEVELS = [
  new Map([["<", "less"], [">", "greater"]]),
  new Map([["+", "add"], ["-", "subtract"]]),
  new Map([["*", "multiply"], ["/", "divide"], ["@", "matmul"]]),
];

const call = (name: string, ...operands: Expression[]): Expression => ({ kind: "call", name, operands });

class Parser {
  readonly #tokens: RegExpMatchArray[];
  #at = 0;

  constructor(text: string) {
    this.#tokens = [...text.matchAll(TOKEN)];
  }

  whole(): Expression {
    const expression = this.#binary();
    if (this.#next) this.#fail("an operator");
    return expression;
  }

  get #next(): string {
    return this.#tokens[this.#at]?.[0] ?? "";
  }

  #accept(token: string): boolean {
    if (this.#next !== token) return false;
    this.#at++;
    return true;
  }

  #expect(token: string): void {
    if (!this.#accept(token)) this.#fail(`“${token}”`);
  }

  #fail(wanted: string): never {
    const token = this.#tokens[this.#at];
    const found = token ? `“${token[0]}” at column ${token.index! + 1}` : "the end";
    throw new SyntaxError(`Expected ${wanted}, but found ${found}`);
  }

  #binary(level = 0): Expression {
    if (level === LEVELS.length) return this.#unary();
    let left = this.#binary(level + 1);
    for (let name; (name = LEVELS[level].get(this.#next)); ) {
      this.#at++;
      left = call(name, left, this.#binary(level + 1));
    }
    return left;
  }

  #unary(): Expression {
    if (this.#accept("-")) {
      const operand = this.#unary();
      return operand.kind === "number" ? { ...operand, value: -operand.value } : call("negative", operand);
    }
    let base = this.#atom();
    while (this.#accept(".T")) base = call("transpose", base);
    return this.#accept("**") ? call("power", base, this.#unary()) : base;
  }

  #atom(): Expression {
    const token = this.#next;
    if (this.#accept("(")) {
      const inner = this.#binary();
      this.#expect(")");
      return inner;
    }
    if (!/^\.?\w/.test(token) || token === ".T") this.#fail("a name or a number");
    this.#at++;
    if (/^[\d.]/.test(token)) return { kind: "number", value: Number(token) };
    return this.#accept("(") ? call(token, ...this.#operands()) : { kind: "name", name: token };
  }

  /** An axis always comes second, so its keyword adds nothing. */
  #operands(): Expression[] {
    const operands = [this.#binary()];
    while (this.#accept(",")) {
      if (this.#accept("axis")) this.#expect("=");
      operands.push(this.#binary());
    }
    this.#expect(")");
    return operands;
  }
}

export function parse(text: string): Expression {
  return new Parser(text).whole();
}
