/** Builders for the records that LangChain, LangGraph and LangSmith write. */
import { nullsTotal } from '../../src/accounting/gaps.js';
import { gaps } from '../../src/extractors/deepagents/gaps.js';
import { audit, readAudit } from '../../src/pipeline/audit.js';
import { auditFiles } from '../support/fixtures.js';
import { jsonl, scratch } from '../support/scratch.js';

type Fields = Record<string, any>;

export const usage = (input: number, output: number, more: Fields = {}) => ({
  input_tokens: input,
  output_tokens: output,
  total_tokens: input + output,
  ...more,
});

/** A reply as Python's `model_dump` spells it. */
export const reply = (id: string | null, usage_metadata: unknown, more: Fields = {}) => ({
  type: 'ai',
  id,
  content: 'Done.',
  response_metadata: { model_name: 'gpt-4.1-2025-04-14', service_tier: 'default' },
  usage_metadata,
  ...more,
});

export const chunk = (id: string, usage_metadata: unknown, more: Fields = {}) =>
  reply(id, usage_metadata, { type: 'AIMessageChunk', ...more });

export const human = (id: string) => ({ type: 'human', id, content: 'Go', additional_kwargs: {} });

export const inJavaScript = ({ type: _type, ...kwargs }: Fields, name = 'AIMessageChunk') => ({
  lc: 1,
  type: 'constructor',
  id: ['langchain_core', 'messages', name],
  kwargs,
});

export const event = (kind: string, run_id: string, name: string, metadata: Fields, data = {}) => ({
  event: `on_${kind}`,
  data,
  run_id,
  name,
  metadata: { thread_id: 't1', ...metadata },
});

export const step = (namespace: string, more: Fields = {}) => ({
  langgraph_node: namespace.split('|').at(-1)!.split(':')[0],
  langgraph_checkpoint_ns: namespace,
  ...more,
});

/** The start and end of a run, around the events beneath it. */
export const around = (type: string, id: string, name: string, at: Fields, inner: Fields[]) => [
  event(`${type}_start`, id, name, at),
  ...inner,
  event(`${type}_end`, id, name, at),
];

export const root = (id: string, inner: Fields[], metadata: Fields = {}) =>
  around('chain', id, 'LangGraph', metadata, inner);

export function modelRun(id: string, output: any, frames?: unknown[], metadata: Fields = {}) {
  const at = step(`model:${id}`, { ls_provider: 'openai', ls_model_name: 'gpt-4.1', ...metadata });
  return [
    event('chat_model_start', id, 'Chat', at),
    ...(frames ?? [(output.kwargs ?? output).usage_metadata]).map((frame) =>
      event('chat_model_stream', id, 'Chat', at, { chunk: chunk(id, frame) }),
    ),
    event('chat_model_end', id, 'Chat', at, { output }),
  ];
}

/** A streamed call with sound usage. */
export const call = (id: string, input: number, output: number, metadata: Fields = {}) =>
  modelRun(id, reply(`lc_run--${id}`, usage(input, output)), undefined, metadata);

/** A row of a listing, in the trace `root`. */
export const row = (id: string, run_type: string, more: Fields = {}) => ({
  id,
  name: id,
  run_type,
  trace_id: 'root',
  parent_run_id: id === 'root' ? null : 'root',
  start_time: '2026-03-01 10:00:00.000000',
  end_time: '2026-03-01 10:00:01.000000',
  ...more,
});

export const llmRow = (id: string, input: number, output: number, more: Fields = {}) =>
  row(id, 'llm', {
    outputs: { generations: [[{ message: reply(`lc_run--${id}`, usage(input, output)) }]] },
    extra: { metadata: { ls_provider: 'openai' } },
    prompt_tokens: input,
    completion_tokens: output,
    ...more,
  });

const asFiles = (files: unknown[][]) =>
  Object.fromEntries(files.map((records, index) => [`${index}.jsonl`, jsonl(records)]));

export const reportOf = (...files: unknown[][]) => auditFiles(asFiles(files));

/** The total if it is known; otherwise what was observed, and the gaps by their names in the table. */
export async function verdict(...files: unknown[][]) {
  const paths = [scratch(asFiles(files))];
  const { totals } = await audit({ paths });
  if (totals.total_tokens !== null) return totals.total_tokens;
  const found = [...(await readAudit({ paths })).runs]
    .flatMap((run) => run.gaps)
    .filter((gap) => nullsTotal(gap) && gap.code !== 'model_unknown');
  const names = found.map(
    (gap) => NAMES.find((name) => gaps.is(name, gap)) ?? gap.code.replace('deepagents_', ''),
  );
  return [totals.observed.total_tokens, ...new Set(names.toSorted())];
}

const NAMES =
  `run_open call_open call_broken usage_absent no_calls unreadable_checkpoint root_missing
  start_missing rows_missing model_run_missing subagent_missing remote_subagent summary_missing
  chunks_summed anthropic_overcount total_mismatch failed_unexplained copies_differ`.split(/\s+/);

export async function entriesIn(path: string) {
  const runs = [...(await readAudit({ paths: [path] })).runs];
  return runs.flatMap((run) => run.evidence.entries);
}

export const entriesOf = (...files: unknown[][]) => entriesIn(scratch(asFiles(files)));
