/** A small seeded source of numbers, ids and text, so that every run builds the same tree. */
export class Random {
  #state;
  #text = '';

  constructor(seed) {
    this.#state = seed;
    while (this.#text.length < 2 ** 21)
      this.#text += this.pick(LINES).replaceAll('N', this.below(999));
  }

  /** Uniform in [0, 1), from a linear congruential generator's high bits. */
  next() {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return this.#state / 2 ** 32;
  }

  below(limit) {
    return Math.floor(this.next() * limit);
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  /** Log-normal: half are below the median, and `spread` sets the length of the tail. */
  longTailed(median, spread) {
    const normal = Math.sqrt(-2 * Math.log(1 - this.next())) * Math.cos(2 * Math.PI * this.next());
    return Math.ceil(median * Math.exp(spread * normal));
  }

  hex(length) {
    return Array.from({ length }, () => this.below(16).toString(16)).join('');
  }

  uuid() {
    return [8, 4, 4, 4, 12].map((length) => this.hex(length)).join('-');
  }

  /** Like tool output: code, JSON and prose, full of quotes and of text that is not ASCII. */
  text(length) {
    const size = Math.min(length, 2 ** 19);
    const start = this.below(this.#text.length - size);
    return this.#text.slice(start, start + size).toWellFormed();
  }

  toolOutput() {
    return this.text(this.longTailed(2500, 1.4));
  }

  base64(length) {
    return Buffer.from(this.text(length)).toString('base64').slice(0, length);
  }
}

const LINES = [
  '  N→import { readFile } from "node:fs/promises";\n',
  '  N→  if (user.name === "Zoë" && items[N] !== undefined) {\n',
  '  N→    return { status: "ok", path: "C:\\\\Users\\\\dev\\\\N", retries: N };\n',
  '  N→  }\n',
  '{"id": N, "type": "assistant", "usage": {"input_tokens": N}, "tags": ["a", "b"]}\n',
  'test/parser.test.ts:N: expected "naïve café" to equal "naive cafe" ✗\n',
  '\t// 设置默认值，如果没有提供配置文件 (N)\n',
  'The quick check passed in N ms; see the summary below for what changed and why.\n',
  '-rw-r--r-- 1 dev dev N Jan  2 14:54 Résumé-N.md\n',
  "def total(rows): return sum(row['tokens'] for row in rows if row.get('id') != N)\n",
  'Предупреждение: файл N не найден 🚧\n',
];
