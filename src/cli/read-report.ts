/** Reads the traces that a command names, and shows progress while that takes long. */
import { audit, type AuditOptions, type Grouping, type Progress, type Report } from '../index.js';
import type { InputFlags } from './options.js';

export interface ReportFlags extends InputFlags {
  /** A second key comes in the same string, which the audit checks. */
  by?: Grouping;
}

const QUIET_MS = 1000;
const REDRAW_MS = 100;
const CLEAR_LINE = '\r\u001B[K';

export function readReport(paths: string[], flags: ReportFlags): Promise<Report> {
  return readWith(audit, paths, flags);
}

/** Progress is shown on a terminal only, and once the reading has taken a second. */
export async function readWith<Result>(
  read: (options: AuditOptions) => Promise<Result>,
  paths: string[],
  flags: ReportFlags,
): Promise<Result> {
  let drawAt = process.stderr.isTTY ? Date.now() + QUIET_MS : Infinity;
  let isShown = false;
  const onProgress = ({ bytesRead, bytesFound }: Progress): void => {
    if (Date.now() < drawAt) return;
    drawAt = Date.now() + REDRAW_MS;
    isShown = true;
    process.stderr.write(`${CLEAR_LINE}Reading: ${mib(bytesRead)} of ${mib(bytesFound)} MiB`);
  };
  try {
    return await read({ ...auditOptionsFrom(paths, flags), by: flags.by, onProgress });
  } finally {
    if (isShown) process.stderr.write(CLEAR_LINE);
  }
}

function mib(bytes: number): number {
  return Math.round(bytes / 2 ** 20);
}

function auditOptionsFrom(paths: string[], flags: InputFlags): AuditOptions {
  const { since, until, exclude, assume, prices } = flags;
  const renamed = { timeZone: flags.tz, projects: flags.project, harnesses: flags.harness };
  return { paths, since, until, exclude, assume, prices, ...renamed };
}
