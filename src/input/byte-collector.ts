import { LimitError, MAX_RECORD_BYTES, MIB } from './limits.js';

const BLOCK_BYTES = 64 * 1024;

/** Gathers one record from pieces, outside the JavaScript heap and within the size limit. */
export class ByteCollector {
  #blocks: Buffer[] = [];
  #free = 0;
  size = 0;

  add(bytes: Buffer, start: number, end: number): void {
    if ((this.size += end - start) > MAX_RECORD_BYTES) {
      throw new LimitError(`a line or document is over ${MAX_RECORD_BYTES / MIB} MiB`);
    }
    const last = this.#blocks.at(-1);
    const copied = last ? bytes.copy(last, last.length - this.#free, start, end) : 0;
    this.#free -= copied;
    if (start + copied === end) return;
    const block = Buffer.allocUnsafe(Math.max(BLOCK_BYTES, end - start - copied));
    this.#free = block.length - bytes.copy(block, 0, start + copied, end);
    this.#blocks.push(block);
  }

  take(): Buffer {
    const [only, second] = this.#blocks;
    const bytes =
      only && !second ? only.subarray(0, this.size) : Buffer.concat(this.#blocks, this.size);
    this.#blocks = [];
    this.#free = this.size = 0;
    return bytes;
  }
}
