import { ByteCollector } from './byte-collector.js';

export const NEWLINE = 0x0a;

export interface LineSink {
  /** `bytes[start, end)` is one line that is not empty, without its newline. It is only lent. */
  line(bytes: Buffer, start: number, end: number, number: number): void;
}

/** Cuts chunks into lines, copying only those that straddle two chunks. */
export class LineSplitter {
  readonly #sink: LineSink;
  readonly #carried = new ByteCollector();
  /** The number of the line being read. */
  number = 1;

  constructor(sink: LineSink) {
    this.#sink = sink;
  }

  push(chunk: Buffer): void {
    let start = 0;
    while (start < chunk.length) {
      const end = chunk[start] === NEWLINE ? start : chunk.indexOf(NEWLINE, start);
      if (end === -1) return this.#carried.add(chunk, start, chunk.length);
      if (this.#carried.size > 0) {
        this.#carried.add(chunk, start, end);
        this.flush();
      } else if (end > start) {
        this.#sink.line(chunk, start, end, this.number);
      }
      this.number++;
      start = end + 1;
    }
  }

  /** Hands over a last line that has no newline. */
  flush(): void {
    const bytes = this.#carried.take();
    if (bytes.length > 0) this.#sink.line(bytes, 0, bytes.length, this.number);
  }
}
