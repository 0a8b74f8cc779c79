import { existsSync, statSync } from 'node:fs';
import { savedReport } from '../extractors/saved-report/index.js';
import { scanFile } from './scan-file.js';

/** Whether a file is a harness's trace, which cannot be made again as a report can. */
export async function holdsTrace(path: string): Promise<boolean> {
  if (!existsSync(path) || !statSync(path).isFile()) return false;
  const { found } = await scanFile(path);
  return found.some(({ extractor }) => extractor !== savedReport.name);
}
