/** The library's side of `runs` and `show`. */
import { existsSync, realpathSync } from 'node:fs';
import { sep } from 'node:path';
import { pathsOf } from '../accounting/evidence.js';
import { buildRunDetail, type RunDetail } from '../analysis/run-detail.js';
import {
  buildRunList,
  rankRuns,
  rowsOf,
  RUN_ORDERS,
  runsNamed,
  type RunList,
  type RunListOptions,
} from '../analysis/run-list.js';
import type { Run } from '../analysis/run.js';
import { InputError, NothingFoundError, requireKnownOptions } from '../errors.js';
import { STDIN } from '../input/bytes.js';
import { AUDIT_OPTIONS, readAudit, type AuditOptions } from './audit.js';

const MAX_CANDIDATES = 5;

/** The runs, the costliest first. */
export async function listRuns(
  options: Omit<AuditOptions, 'by'> & RunListOptions = {},
): Promise<RunList> {
  requireKnownOptions<AuditOptions & RunListOptions>(options, [...AUDIT_OPTIONS, 'sort', 'top']);
  const { sort = 'cost', top = Infinity, ...shared } = options;
  if (!RUN_ORDERS.includes(sort)) {
    throw new InputError(`--sort takes ${RUN_ORDERS.join(', ')}; not "${sort}"`);
  }
  if (!(top >= 1)) throw new InputError(`--top takes a number from 1 up; not "${top}"`);
  return buildRunList(await readAudit(shared), { sort, top });
}

/** Explains one run, named by its id, by the start of its id, or by the path of its file or folder. */
export async function showRun(
  name: string,
  options: Omit<AuditOptions, 'by'> = {},
): Promise<RunDetail> {
  const isPath = name === STDIN || existsSync(name);
  const paths = isPath ? [name, ...(options.paths ?? [])] : options.paths;
  const audit = await readAudit({ ...options, paths });
  const found = (isPath ? runsAt : runsNamed)(name, [...audit.runs]);
  const [run, second] = found;
  if (!run) {
    const hint = isPath ? '' : '; `fabric-usage runs` lists the ids';
    throw new NothingFoundError(`no run matches "${name}"${hint}`);
  }
  if (!second) return buildRunDetail(run, audit);
  const dearest = rowsOf(rankRuns(found, 'cost').slice(0, MAX_CANDIDATES), audit.ids);
  const ids = dearest.map(({ short_id }) => short_id).join(', ');
  throw new InputError(`"${name}" matches ${found.length} runs; name one, such as ${ids}`);
}

/** A file brings the files of related runs with it, such as the session that it was forked from. */
function runsAt(path: string, runs: readonly Run[]): Run[] {
  const real = (it: string): string => (existsSync(it) ? realpathSync(it) : it);
  const wanted = real(path);
  const isWithin = (file: string): boolean => `${real(file)}${sep}`.startsWith(`${wanted}${sep}`);
  return runs.filter(({ evidence }) => pathsOf(evidence).some(isWithin));
}
