/** The names that the log's writer, its reader and its schema share. */
import type { LogEvent, LoggedUsage } from './schema.js';

export const SCHEMA = 'fabric-usage.attempts';
export const VERSIONS = [1, 2] as const;

/**
 * Each record gets the oldest version whose readers take it rightly. A reader of version 1 passes
 * over keys that it does not know, which is harmless unless they change what was billed.
 */
export function versionOf(event: LogEvent): (typeof VERSIONS)[number] {
  if (event.record !== 'attempt_end') return 1;
  const changesPrice = (usage: LoggedUsage): boolean =>
    usage.region !== undefined ||
    usage.early_refusal !== undefined ||
    usage.cache_write_1h_tokens === null;
  return event.content_filter || event.reply?.usage.some(changesPrice) ? 2 : 1;
}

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

export const STOP_REASONS = ['max_cost', 'max_tokens', 'no_price', 'unsized'] as const;

export const USAGE_STATUSES = ['final', 'open', 'absent', 'contradictory'] as const;

/** JSON has no NaN, which stands for a stated value that is not a count. */
export const INVALID_COUNT = -1;

export function isSuccess(status: number | undefined): boolean {
  return status !== undefined && status >= 200 && status < 300;
}
