import { auditFiles, codesOf } from '../support/fixtures.js';
import { jsonl } from '../support/scratch.js';

export const user = (content: unknown = 'Count.') => ({ role: 'user', content, timestamp: 1000 });
export const answer = (more = {}) => ({
  role: 'assistant',
  content: 'Ten.',
  finish_reason: 'stop',
  ...more,
});
export const call = (name: string, input: unknown = {}) => [
  answer({
    finish_reason: 'tool_calls',
    tool_calls: [{ id: name, function: { name, arguments: JSON.stringify(input) } }],
  }),
  { role: 'tool', tool_call_id: name, content: '{}' },
];

export const COUNTERS = {
  input_tokens: 100,
  cache_read_tokens: 20,
  cache_write_tokens: 3,
  output_tokens: 50,
  reasoning_tokens: 7,
};
export const TOTAL = 100 + 20 + 3 + 50;

/** A finished `hermes -z` session of one call. */
export const session = (more = {}) => ({
  id: 'a',
  source: 'cli',
  model: 'first',
  started_at: 1000,
  ended_at: 1001,
  end_reason: 'agent_close',
  ...COUNTERS,
  api_call_count: 1,
  messages: [user(), answer()],
  ...more,
});
export const usingTool = (name: string, input?: unknown, more = {}) =>
  session({ api_call_count: 2, messages: [user(), ...call(name, input), answer()], ...more });
export const subagent = (id: string, parent: string) => ({
  id,
  source: 'subagent',
  parent_session_id: parent,
  model_config: JSON.stringify({ _delegate_from: parent }),
});
export const usageFile = (more = {}) => ({
  ...COUNTERS,
  total_tokens: TOTAL,
  cost_status: 'unknown',
  api_calls: 1,
  model: 'last',
  session_id: 'a',
  completed: true,
  ...more,
});
export const stream = (timestamp = 999_000, more = {}) => [
  { type: 'system', subtype: 'init', model: 'first', session_id: 'a', timestamp },
  { type: 'text', text: 'Ten.', timestamp },
  {
    type: 'result',
    session_id: 'a',
    exit_code: 0,
    tokens: { input: 100, cache_read: 20, cache_write: 3, output: 50, total: TOTAL },
    timestamp,
    ...more,
  },
];

export const filesFor = (files: unknown[][]) =>
  Object.fromEntries(files.map((records, index) => [`${index}.jsonl`, jsonl(records)]));
export const assuming = (...files: unknown[][]) => auditFiles(filesFor(files), { assume: ['all'] });
export const totalOf = async (...files: unknown[][]) =>
  (await assuming(...files)).totals.total_tokens;
export const lossesOf = async (...files: unknown[][]) => codesOf(await assuming(...files));
