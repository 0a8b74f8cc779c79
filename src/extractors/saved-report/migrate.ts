/** Brings the runs of a report that release 0.1.0 wrote up to date. No figure changes. */
import { basename } from 'node:path';
import { ANY_RUN, type Source } from '../../accounting/evidence.js';
import type { Figures } from '../../accounting/model-usage-schema.js';
import type { RunReport } from '../../analysis/report-schema.js';
import { uuidsIn } from '../runs.js';
import { RENAMED_CODES } from './renamed-codes.js';

const SOURCES = new Map<string, Source>([
  ['atof', 'events'],
  ['fabric', 'summary'],
  ['harbor', 'summary'],
  ['atif', 'export'],
  ['otlp', 'export'],
  ['provider', 'export'],
]);
/** Such a report does not say when a run ended. Few that a meter or a job wraps last longer. */
const LONGEST_RUN_MS = 24 * 3_600_000;
const MADE_UP_ID = /^messages-/;

/** Such a run kept no aliases, but the names of its files hold the ids of most sessions. */
export function identityOfEarlyRun(run: RunReport): NonNullable<RunReport['identity']> {
  const { id, harness, labels, files, started_at } = run;
  const sessions = files.flatMap((path) => uuidsIn(basename(path.replaceAll('\\', '/'))));
  const [runtime] = id.split('/');
  const end = Date.parse(started_at ?? '') + LONGEST_RUN_MS;
  return {
    source: labels.recorder === undefined ? (SOURCES.get(harness) ?? 'native') : 'wire',
    aliases: [
      ...sessions.map((session) => `session:${session}`),
      ...(harness === 'fabric' ? [`runtime:${runtime}`, `path:${runtime}`] : []),
      ...(harness === 'harbor' ? [`folder:${id}`] : []),
    ],
    ended_at: Number.isNaN(end) ? undefined : new Date(end).toISOString(),
    fingerprint: { ids: '', others: '', has_sums: true },
  };
}

/**
 * Which runs such a run may hold, although neither its id nor the names of its files show them. A
 * trajectory's totals can take in its subagents', and its number of requests is then unknown. A list
 * of messages has only a made-up id, which its events do not share.
 */
export function runsHiddenIn({ id, harness, files, model_usage }: RunReport): RegExp | undefined {
  const isJoined = files.length > 1;
  if (harness === 'deepagents') return isJoined || MADE_UP_ID.test(id) ? ANY_RUN : MADE_UP_ID;
  const hasSubagents = isJoined || model_usage.observed.requests === null;
  return harness === 'atif' && hasSubagents ? ANY_RUN : undefined;
}

export function renameCodes({ model_usage: usage, findings }: RunReport): void {
  const gapsOf = ({ gaps, extra_gaps = [] }: Figures): Figures['gaps'] => gaps.concat(extra_gaps);
  const gaps = [usage, ...(usage.models ?? [])].flatMap(gapsOf).concat(usage.any_model_gaps ?? []);
  for (const it of [...gaps, ...findings]) it.code = RENAMED_CODES.get(it.code) ?? it.code;
}
