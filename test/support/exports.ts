/** Small ATOF, ATIF and OTLP records, and short ways to audit them. */
import type { AuditOptions } from '../../src/index.js';
import { auditFiles, codesOf } from './fixtures.js';
import { jsonl } from './scratch.js';

type Files = Record<string, unknown[] | object | string>;

/** A list is written one record to a line, and an object as a document. Blind spots are assumed. */
export function auditRecords(files: Files, options: AuditOptions = { assume: ['all'] }) {
  const text = (content: Files[string]) => {
    if (typeof content === 'string') return content;
    return Array.isArray(content) ? jsonl(content) : JSON.stringify(content, null, 2);
  };
  const entries = Object.entries(files).map(([name, content]) => [name, text(content)]);
  return auditFiles(Object.fromEntries(entries), options);
}

/** The total if it is known, and otherwise the codes of the losses. */
export async function resultOf(files: Files) {
  const report = await auditRecords(files);
  return report.totals.total_tokens ?? codesOf(report);
}

interface ScopeOptions {
  parent?: string;
  root?: string;
  during?: [number, number];
  start?: object;
  end?: object;
}

/** A start and an end, with keys in Relay's order. */
export function scope(category: string, uuid: string, options: ScopeOptions = {}) {
  const { parent = 'root', root = 'root', during = [10, 20] } = options;
  return (['start', 'end'] as const).map((side, index) => ({
    atof_version: '0.1',
    attributes: [],
    category,
    category_profile: null,
    data: null,
    data_schema: null,
    kind: 'scope',
    metadata: null,
    name: category,
    parent_uuid: parent,
    propagation_root_uuid: root,
    scope_category: side,
    timestamp: during[index],
    uuid,
    ...options[side],
  }));
}

export const llm = (uuid: string, data: unknown, options: ScopeOptions = {}) =>
  scope('llm', uuid, { ...options, end: { data, ...options.end } });

export const relayRun = (...events: object[][]) => [
  ...scope('agent', 'root', { parent: 'process', during: [0, 99] }),
  ...events.flat(),
];

export const step = (prompt_tokens: number, completion_tokens: number, more: object = {}) => ({
  source: 'agent',
  metrics: { prompt_tokens, completion_tokens },
  ...more,
});

export const trajectory = (session_id: string, steps: object[], more: object = {}) => ({
  schema_version: 'ATIF-v1.7',
  session_id,
  agent: { name: 'some-agent', model_name: 'gpt-5' },
  steps,
  ...more,
});

export const span = (spanId: string, attributes: Record<string, unknown>, more: object = {}) => ({
  traceId: 'root',
  spanId,
  attributes: Object.entries(attributes)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => ({
      key,
      value: typeof value === 'number' ? { intValue: String(value) } : { stringValue: value },
    })),
  ...more,
});

export const spans = (...list: object[]) => [
  { resourceSpans: [{ scopeSpans: [{ spans: list }] }] },
];

export const genAi = (input: number, output: number, more: object = {}) => ({
  'gen_ai.operation.name': 'chat',
  'gen_ai.response.model': 'gpt-5',
  'gen_ai.response.finish_reasons': 'stop',
  'gen_ai.usage.input_tokens': input,
  'gen_ai.usage.output_tokens': output,
  ...more,
});
