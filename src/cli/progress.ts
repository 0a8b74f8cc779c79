import type { Progress } from '../index.js';

const QUIET_MS = 1000;
const REDRAW_MS = 100;
const CLEAR_LINE = '\r\u001B[K';

/** Shows how far the reading is, on a terminal and once it has taken a second. */
export async function withProgress<Result>(
  work: (onProgress: (progress: Progress) => void) => Promise<Result>,
): Promise<Result> {
  let drawAt = process.stderr.isTTY ? Date.now() + QUIET_MS : Infinity;
  let shown = false;
  try {
    return await work(({ bytesRead, bytesFound }) => {
      if (Date.now() < drawAt) return;
      drawAt = Date.now() + REDRAW_MS;
      shown = true;
      process.stderr.write(`${CLEAR_LINE}Reading: ${mib(bytesRead)} of ${mib(bytesFound)} MiB`);
    });
  } finally {
    if (shown) process.stderr.write(CLEAR_LINE);
  }
}

function mib(bytes: number): number {
  return Math.round(bytes / 2 ** 20);
}
