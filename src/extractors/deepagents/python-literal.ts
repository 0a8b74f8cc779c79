export const PYTHON_STRING = String.raw`'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"`;

const STRING = new RegExp(PYTHON_STRING, 'sy');
const WORD = /None|True|False|-?\d+(?:\.\d+)?(?:e[+-]?\d+)?/y;
const MAX_DEPTH = 200;

/** Reads the Python literals that JSON could hold. Strings keep their escapes. */
export class LiteralReader {
  /** Where the last literal ended. */
  end = 0;
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  /** Undefined if no such literal begins there. */
  readAt(start: number): unknown {
    this.end = start;
    return this.#value(0);
  }

  #value(depth: number): unknown {
    if (depth > MAX_DEPTH) return undefined;
    if (this.#takes('[')) return this.#list(depth + 1);
    if (this.#takes('{')) return this.#dict(depth + 1);
    const start = this.end;
    if (this.#matches(STRING)) return this.#text.slice(start + 1, this.end - 1);
    if (!this.#matches(WORD)) return undefined;
    const word = this.#text.slice(start, this.end);
    if (word === 'None') return null;
    return word === 'True' || word === 'False' ? word === 'True' : Number(word);
  }

  #list(depth: number): unknown[] | undefined {
    const items: unknown[] = [];
    while (!this.#takes(']')) {
      const item = items.length === 0 || this.#takes(',') ? this.#value(depth) : undefined;
      if (item === undefined) return undefined;
      items.push(item);
    }
    return items;
  }

  #dict(depth: number): object | undefined {
    const members: Record<string, unknown> = {};
    for (let isFirst = true; !this.#takes('}'); isFirst = false) {
      const key = isFirst || this.#takes(',') ? this.#value(depth) : undefined;
      if (typeof key !== 'string' || !this.#takes(':')) return undefined;
      const value = this.#value(depth);
      if (value === undefined) return undefined;
      // No rule reads this name, and setting it would replace the prototype.
      if (key !== '__proto__') members[key] = value;
    }
    return members;
  }

  #takes(character: string): boolean {
    while (this.#text[this.end] === ' ') this.end++;
    if (this.#text[this.end] !== character) return false;
    this.end++;
    return true;
  }

  #matches(pattern: RegExp): boolean {
    pattern.lastIndex = this.end;
    if (!pattern.test(this.#text)) return false;
    this.end = pattern.lastIndex;
    return true;
  }
}
