import { audit, type Grouping, type Report } from '../index.js';
import { auditOptionsFrom, type InputFlags } from './options.js';
import { withProgress } from './progress.js';

export interface ReportFlags extends InputFlags {
  by?: Grouping;
}

export function readReport(paths: string[], flags: ReportFlags): Promise<Report> {
  const options = { ...auditOptionsFrom(paths, flags), by: flags.by };
  return withProgress((onProgress) => audit({ ...options, onProgress }));
}
