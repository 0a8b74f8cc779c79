import { audit, type AuditOptions, type Grouping } from '../index.js';
import { auditOverview } from '../pipeline/audit.js';
import { auditOptionsFrom, type InputFlags } from './options.js';
import { withProgress } from './progress.js';

export interface ReportFlags extends InputFlags {
  by?: Grouping;
}

export const readReport = readingWith(audit);
export const readOverview = readingWith(auditOverview);

function readingWith<Result>(
  read: (options: AuditOptions) => Promise<Result>,
): (paths: string[], flags: ReportFlags) => Promise<Result> {
  return (paths, flags) => {
    const options = { ...auditOptionsFrom(paths, flags), by: flags.by };
    return withProgress((onProgress) => read({ ...options, onProgress }));
  };
}
