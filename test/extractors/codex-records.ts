import { auditFiles } from '../support/fixtures.js';
import { jsonl } from '../support/scratch.js';

export const CALL = 110;
export const usage = (calls: number) => ({
  input_tokens: 100 * calls,
  cached_input_tokens: 0,
  output_tokens: 10 * calls,
  total_tokens: CALL * calls,
});
export const line = (type: string, payload: object, more = {}) => ({
  timestamp: '2027-01-01T00:00:00.000Z',
  type,
  payload,
  ...more,
});
export const event = (type: string, more = {}) => line('event_msg', { type, ...more });
export const header = (cli_version: string | undefined, more = {}) =>
  line('session_meta', {
    id: 'a',
    cli_version,
    source: 'exec',
    model_provider: 'gateway',
    ...more,
  });
export const count = (total: number, last = 1) =>
  event('token_count', {
    info: { total_token_usage: usage(total), last_token_usage: usage(last) },
  });
export const record = (id: string) =>
  line('token_usage_record', { response_id: id, usage: usage(1) });
export const item = (payload: object, more = {}) => line('response_item', payload, more);
export const [start, complete] = [
  event('task_started', { turn_id: 'b' }),
  event('task_complete', { turn_id: 'b' }),
];
export const [prompt, answer] = [
  item({ type: 'message', role: 'user' }),
  item({ type: 'message', role: 'assistant' }),
];
export const [call, result] = [
  item({ type: 'function_call' }),
  item({ type: 'function_call_output', output: 'ok' }),
];
export const turn = [start, answer, count(1), complete];
export const auditRollout = (records: unknown[], assume: string[] = []) =>
  auditFiles({ 'rollout.jsonl': jsonl(records) }, { assume });
