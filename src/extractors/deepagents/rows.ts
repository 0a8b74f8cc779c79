/** Reads LangSmith's rows: an export, a listing from the SDK, or what the tracer uploads. */
import { asArray, asNumber, asObject, asString, asTime, type JsonObject } from '../../json.js';
import { readUsage } from '../../providers/langchain.js';
import { readSetup, type Call } from './call.js';
import { fillIn } from './merge.js';
import { threadOf } from './ids.js';
import { readMessage } from './message.js';
import { readOutput, roleOf, type Span } from './span.js';

const HAS_ZONE = /(?:Z|[+-]\d\d:?\d\d)$/;

export function isRow(record: JsonObject): boolean {
  if (typeof (record.run_id ?? record.id) !== 'string') return false;
  if (record.operation === 'patch') return 'end_time' in record || 'dotted_order' in record;
  return typeof record.run_type === 'string';
}

export function readRow(row: JsonObject, file: string, line: number): Span {
  const id = asString(row.run_id) ?? asString(row.id) ?? '';
  const metadata = asObject(row.custom_metadata ?? asObject(row.extra).metadata);
  const parent = asString(row.parent_run_id);
  const trace = asString(row.trace_id);
  const isPatch = row.operation === 'patch';
  const isTop = trace === undefined ? !isPatch && parent === undefined : trace === id;
  const isRoot = isTop && row.run_type !== 'llm';
  const role = roleOf(row.run_type, row.name, metadata);
  const ended = readTime(row.end_time) !== undefined;
  return {
    id,
    file,
    line,
    role: isRoot && row.run_type != null ? 'root' : role,
    linkedTo: trace ?? parent,
    parent,
    isTool: row.run_type === 'tool' || undefined,
    thread: threadOf(metadata),
    time: readTime(row.start_time),
    row: ended ? 'ended' : 'running',
    started: !isPatch || undefined,
    ended: ended || undefined,
    failed: Boolean(row.error) || row.status === 'error' || undefined,
    // A patch need not say what type of run it ends.
    call: role === 'model' || row.run_type == null ? readCall(row, id, metadata) : undefined,
    rollup: ended ? readRollup(asObject(row.token_usage ?? row)) : undefined,
    lastReply: isRoot ? lastReplyIn(asObject(row.outputs)) : undefined,
  };
}

function readCall(row: JsonObject, id: string, metadata: JsonObject): Call {
  const isToken = (event: unknown): boolean => asObject(event).name === 'new_token';
  const streamed = row.first_token_time != null || asArray(row.events).some(isToken);
  return fillIn(readOutput(row.outputs, id), [
    readUsage(metadata.usage_metadata),
    readSetup(metadata),
    { streamed: streamed || undefined },
  ]);
}

/** The server may estimate these, so they serve as a checksum and are never counted. */
function readRollup(figures: JsonObject): Span['rollup'] {
  const input = asNumber(figures.prompt_tokens);
  const output = asNumber(figures.completion_tokens);
  return (input ?? output) === undefined ? undefined : { input: input ?? 0, output: output ?? 0 };
}

function lastReplyIn({ messages }: JsonObject): string | undefined {
  const last = asArray(messages).findLast((it) => readMessage(it)?.fields.usage_metadata);
  return asString(readMessage(last)?.fields.id);
}

/** The Python SDK prints UTC with no zone, and the JavaScript tracer sends milliseconds. */
function readTime(value: unknown): number | undefined {
  if (typeof value !== 'string') return asNumber(value);
  return asTime(HAS_ZONE.test(value) ? value : `${value}Z`);
}
