/** The lines of an attempt log, as they are read. `schema.ts` describes them as they are written. */
import { mapCounts } from '../../accounting/counts.js';
import { count, either, fields, flag, kind, number, text, time, word } from '../../input/fields.js';
import type { Read } from '../../input/fields.js';

export const SCHEMA = 'fabric-usage.attempts';
export const VERSIONS = [1, 2] as const;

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

/** Stands for a value that the provider stated, but that is not a count. */
export const INVALID_COUNT = -1;

const usage = {
  model: word,
  ...mapCounts(() => count),
  input_includes_cache: flag,
  output_includes_reasoning: flag,
  cache_write_1h_tokens: either({ kind, count }),
  web_searches: count,
  file_searches: count,
  audio_input_tokens: count,
  tier: word,
  region: word,
  early_refusal: word,
  requests: number,
  cost: { amount: number, currency: word },
};

export const line = fields({
  schema: word,
  version: number,
  run: word,
  seq: count,
  time,
  record: word,
  // start and end
  recorder: word,
  outcome: word,
  // attempt_start, attempt_end and notice
  attempt: number,
  model_api: flag,
  status: number,
  ending: word,
  reply: {
    id: text,
    model: word,
    usage_status: word,
    usage: [usage],
    tools: [word],
    characters: count,
  },
  request: { model: word, bytes: count },
  several_usage_frames: flag,
  content_filter: flag,
  sent_again: flag,
  notice: word,
  // trace
  id: text,
  resumed: flag,
  // stop
  reason: word,
  max_cost_nano_usd: number,
  max_tokens: number,
  model: word,
});

export type Line = Read<typeof line>;
export type Usage = Read<typeof usage>;

export function isSuccess(status: number | undefined): boolean {
  return status !== undefined && status >= 200 && status < 300;
}
