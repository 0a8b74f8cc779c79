import type { RunEvidence } from '../accounting/evidence.js';
import type { RunReport } from './report-schema.js';

/** What a run is known and grouped by. */
export type Identity = Pick<RunReport, 'id' | 'harness' | 'started_at' | 'labels' | 'project'>;

const YEAR_10000 = Date.UTC(10_000, 0);

export function identityOf({ id, harness, startedAt, labels }: RunEvidence): Identity {
  return { id, harness, started_at: isoTime(startedAt) ?? null, labels };
}

/** False also for a time that no clock shows, which a damaged trace can hold. */
export function isPlausibleTime(time: number | undefined): time is number {
  return time !== undefined && time >= 0 && time < YEAR_10000;
}

export function isoTime(time: number | undefined): string | undefined {
  return isPlausibleTime(time) ? new Date(time).toISOString() : undefined;
}
