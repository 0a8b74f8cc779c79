import { count, fields, flag, number, text, time, word, type Read } from '../../input/fields.js';

export const SCHEMA = 'fabric-usage.archive';
export const VERSION = 1;

/** The rows of calls. A run's row is rare, and is parsed whole. schema.ts describes both. */
export const row = fields({
  schema: word,
  record: word,
  run: word,
  time,
  interval: { from: number, until: number },
  model: word,
  likely_model: word,
  provider: word,
  id: text,
  input: count,
  cache_read: count,
  cache_write: count,
  output: count,
  reasoning: count,
  as_stated: {
    input: count,
    output: count,
    invalid: [word],
    input_includes_cache: flag,
    output_includes_reasoning: flag,
  },
  output_in_remainder: flag,
  requests: number,
  thread: word,
  subagent: word,
  purpose: word,
  tools: [word],
  traced: flag,
  write_1h: number,
  tier: word,
  region: word,
  web_searches: number,
  file_searches: number,
  audio_input: number,
  early_refusal: word,
  reported_cost: { amount: number, currency: word },
  file: number,
  line: number,
});

export type Row = Read<typeof row>;

export function isCallRow({ record, run, file }: Row): boolean {
  return (record === 'call' || record === 'remainder') && run !== undefined && file !== undefined;
}
