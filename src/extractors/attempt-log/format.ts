/** The names that the log's writer, its reader and its schema share. */

export const SCHEMA = 'fabric-usage.attempts';
export const VERSION = 1;

export const RECORDERS = ['meter', 'deepagents'] as const;
export type Recorder = (typeof RECORDERS)[number];

export const ENDINGS = ['complete', 'broken', 'abandoned', 'unreadable'] as const;
export type Ending = (typeof ENDINGS)[number];

export const NOTICES = [
  'cache_replay',
  'call_open',
  'call_failed',
  'call_unstarted',
  'call_unwatched',
  'unowned',
  'remote_subagent',
] as const;
export type Notice = (typeof NOTICES)[number];

export const USAGE_STATUSES = ['final', 'open', 'absent', 'contradictory'] as const;

/** JSON has no NaN, which stands for a stated value that is not a count. */
export const INVALID_COUNT = -1;

export function isSuccess(status: number | undefined): boolean {
  return status !== undefined && status >= 200 && status < 300;
}
