import { auditFiles } from '../support/fixtures.js';
import { jsonl } from '../support/scratch.js';

export const START = 1_790_000_000_000;
export const RUNTIME = `runtime-${START}-7-1`;
export const IDS = { runtime_id: RUNTIME, invocation_id: `invocation-${START}-7-2` };

export const result = (more: object = {}) => ({ ...IDS, status: 'succeeded', ...more });

/** Counts that say that they include their parts. */
export const counts = (input: number, output: number, more: object = {}) => ({
  input_tokens: input,
  input_tokens_include_cache: true,
  output_tokens: output,
  output_tokens_include_reasoning: true,
  ...more,
});

export const withEvidence = (complete: object, accounting: object = {}) =>
  result({
    usage: {
      metadata: {
        'nemo_fabric.detailed_token_usage.v1': complete,
        'nemo_fabric.usage_accounting.v1': { models_exhaustive: false, gaps: [], ...accounting },
      },
    },
  });

export const saved = (input: number | null, output: number | null, more: object = {}) => ({
  input_tokens: input,
  output_tokens: output,
  total_tokens: input === null || output === null ? null : input + output,
  observed: {},
  gaps: [],
  models_exhaustive: false,
  cost: { reported: {}, estimated: {} },
  ...more,
});

export const auditRecords = (...records: object[]) => auditFiles({ 'a.jsonl': jsonl(records) });
