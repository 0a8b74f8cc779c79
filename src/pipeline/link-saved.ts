import { savedReport } from '../extractors/saved-report/index.js';
import { linkRuns, type Linked } from './link.js';
import type { FileScan, Scans } from './scan-paths.js';

/**
 * Links saved reports apart from raw traces, which then win over a saved copy of their run. A saved
 * run is settled already, and a format that met one in `combine` would take it for its own.
 */
export async function linkTracesAndReports({ files, passedBy }: Scans): Promise<Linked> {
  const traces: FileScan[] = [];
  const reports: FileScan[] = [];
  for (const file of files) {
    const saved = file.found.filter(({ extractor }) => extractor === savedReport.name);
    if (saved.length === 0) {
      traces.push(file);
      continue;
    }
    const found = file.found.filter((it) => !saved.includes(it));
    reports.push({ ...file, found: saved });
    if (found.length > 0) traces.push({ ...file, found });
  }
  const raw = await linkRuns({ files: traces, passedBy });
  if (reports.length === 0) return raw;
  const { runs } = await linkRuns({ files: reports, passedBy: [] });
  const rawIds = new Set(raw.runs.map(({ id }) => id));
  return { ...raw, runs: raw.runs.concat(runs.filter((run) => !run.saved || !rawIds.has(run.id))) };
}
