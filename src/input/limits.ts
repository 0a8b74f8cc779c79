export const MIB = 2 ** 20;

export const MAX_RECORD_BYTES = 256 * MIB;
export const MAX_NESTING = 1000;
export const MAX_DECOMPRESSED_BYTES = 64 * 1024 * MIB;

/** An archive may expand freely up to this size, and beyond it only at a plausible ratio. */
export const FREE_EXPANSION_BYTES = 64 * MIB;
export const MAX_EXPANSION_RATIO = 500;

/** The input is past a stated limit, and the rest of the file is not read. */
export class LimitError extends Error {
  override name = 'LimitError';
}

/** A compressed or database file is cut short or corrupt. */
export class CorruptFileError extends Error {
  override name = 'CorruptFileError';
}

export function checkRecordSize(bytes: number): void {
  if (bytes > MAX_RECORD_BYTES) {
    throw new LimitError(`a line or document is over ${MAX_RECORD_BYTES / MIB} MiB`);
  }
}
