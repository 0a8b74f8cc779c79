/**
 * The envelopes in which spans are saved, and their attributes. Nothing here knows what a span is
 * about, so any format that comes as OpenTelemetry can use it.
 */
import {
  either,
  entries,
  fields,
  flag,
  nanoTime,
  number,
  pairs,
  text,
  time,
} from '../../input/fields.js';
import { unread, word, wrapped, type Read, type Unread } from '../../input/fields.js';
import { asArray, asString } from '../../json.js';

/** Most values recur in every record. A 64-bit integer is a string, though some writers use a number. */
const scalar = {
  stringValue: word,
  intValue: either({ text, number }),
  doubleValue: number,
  boolValue: flag,
};
const anyValue = { ...scalar, arrayValue: { values: [scalar] } };
export const keyValues = [{ key: word, value: anyValue }] as const;

const span = {
  traceId: word,
  spanId: text,
  parentSpanId: text,
  flags: number,
  name: word,
  startTimeUnixNano: nanoTime,
  status: { code: either({ word, number }) },
  attributes: keyValues,
};

/** A scope was called an instrumentation library before OTLP 0.15, and still is in some exports. */
const scopeSpans = [
  { scope: { name: word }, instrumentationLibrary: { name: word }, spans: [span] },
] as const;
const resourceSpans = [
  { resource: unread, scopeSpans, instrumentationLibrarySpans: scopeSpans },
] as const;
const resource = fields({
  attributes: pairs('key', 'value', { 'telemetry.sdk.language': wrapped(word) }),
});

/** What is read of a line of spans. A line can hold logs and metrics too. */
export const spanEnvelopes = {
  resourceSpans,
  resourceLogs: [{}],
  resourceMetrics: [{}],
  // Grafana Tempo's two forms of a trace.
  batches: resourceSpans,
  trace: { resourceSpans },
  // One span, from Python's `to_json()`.
  name: word,
  context: { trace_id: word, span_id: text },
  parent_id: text,
  start_time: time,
  status: { status_code: word },
  attributes: entries(unread),
} as const;

type KeyValue = Read<typeof keyValues>[number];
export type Line = Read<typeof spanEnvelopes>;
type SpanScope = Read<typeof scopeSpans>[number];

/** A span in any envelope. Its attributes are only lent, like the record. */
export interface SpanRecord {
  /** Ids are in lower-case hex. */
  traceId: string | undefined;
  spanId: string | undefined;
  parent: string | undefined;
  /** The parent is in another process, so it need not be in this export. */
  hasRemoteParent: boolean;
  name: string | undefined;
  /** The instrumentation that wrote it. */
  writer: string | undefined;
  /** Milliseconds since the epoch. */
  time: number | undefined;
  hasFailed: boolean;
  attributes: Attributes;
}

/** A value is decoded only when it is asked for, since most of a span's bytes are prompts. */
export class Attributes<Stored = unknown> {
  readonly #values: ReadonlyMap<string, Stored>;
  readonly #decode: (stored: never) => unknown;

  constructor(values: ReadonlyMap<string, Stored>, decode: (stored: Stored) => unknown) {
    this.#values = values;
    this.#decode = decode;
  }

  keys(): Iterable<string> {
    return this.#values.keys();
  }

  /** Of a list, this gives the first item. */
  get(key: string): unknown {
    const value = this.#valueOf(key);
    return (Array.isArray(value) ? value[0] : value) ?? undefined;
  }

  /** The texts in a list. */
  texts(key: string): string[] {
    return asArray(this.#valueOf(key)).flatMap((item) => asString(item) ?? []);
  }

  #valueOf(key: string): unknown {
    const stored = this.#values.get(key);
    return stored === undefined ? undefined : this.#decode(stored as never);
  }

  /** The value under the first of these keys that has one. */
  first(keys: readonly string[]): unknown {
    for (const key of keys) {
      const value = this.get(key);
      if (value !== undefined) return value;
    }
    return undefined;
  }
}

export function attributesOf(list: Read<typeof keyValues>): Attributes {
  const items = new Map<string, KeyValue>();
  for (const item of list) items.set(item.key ?? '', item);
  return new Attributes(items, unwrap);
}

function unwrap({ value }: KeyValue): unknown {
  return scalarIn(value) ?? value.arrayValue.values.map(scalarIn);
}

function scalarIn(single: Read<typeof scalar>): unknown {
  const { stringValue } = single;
  if (stringValue !== undefined) return stringValue;
  const { intValue } = single;
  const digits = intValue.text;
  if (digits !== undefined) return /^-?\d+$/.test(digits) ? Number(digits) : NaN;
  return intValue.number ?? single.doubleValue ?? single.boolValue;
}

export function holdsSpans(record: Line): boolean {
  return isPythonSpan(record) || spanScopesIn(record, 'others').length > 0;
}

export function holdsOtherSignals({ resourceLogs, resourceMetrics }: Line): boolean {
  return resourceLogs.length + resourceMetrics.length > 0;
}

const REMOTE_PARENT = 0x200;

export function spansIn(record: Line): SpanRecord[] {
  if (isPythonSpan(record)) return [pythonSpan(record)];
  const found: SpanRecord[] = [];
  for (const scope of spanScopesIn(record, 'others')) {
    const writer = scope.scope.name ?? scope.instrumentationLibrary.name;
    for (const it of scope.spans) {
      const { status } = it;
      found.push({
        traceId: hexId(it.traceId),
        spanId: hexId(it.spanId),
        parent: hexId(it.parentSpanId),
        hasRemoteParent: ((it.flags ?? 0) & REMOTE_PARENT) !== 0,
        name: it.name,
        writer,
        time: it.startTimeUnixNano?.milliseconds,
        hasFailed: status.code.number === 2 || status.code.word === 'STATUS_CODE_ERROR',
        attributes: attributesOf(it.attributes),
      });
    }
  }
  return found;
}

/**
 * The spans that Claude Code and Codex write of themselves repeat the calls of their events and
 * logs, so the `telemetry` format reads those. One line can hold both kinds.
 */
export function spanScopesIn(record: Line, whose: 'harnesses' | 'others'): SpanScope[] {
  const found: SpanScope[] = [];
  for (const it of record.resourceSpans.concat(record.batches, record.trace.resourceSpans)) {
    for (const scope of it.scopeSpans.concat(it.instrumentationLibrarySpans)) {
      const name = scope.scope.name ?? scope.instrumentationLibrary.name ?? '';
      const isOfHarness = isClaudeScope(name) || (isCodexScope(name) && isFromRust(it.resource));
      if (isOfHarness === (whose === 'harnesses')) found.push(scope);
    }
  }
  return found;
}

export function isClaudeScope(name = ''): boolean {
  return name.startsWith('com.anthropic.claude_code');
}

/** Codex names a scope after its entry point or a module, as in `codex_exec` and `codex_otel`. */
export function isCodexScope(name = ''): boolean {
  return /^codex(?![a-z])/i.test(name);
}

/** A user's own program may be called `codex-agent` too, and is then unlikely to be in Rust. */
function isFromRust(stated: Unread): boolean {
  return stated.read(resource).attributes['telemetry.sdk.language'] === 'rust';
}

/** A log line can carry the ids of its span too, but has no start. */
function isPythonSpan({ context, start_time }: Line): boolean {
  return (
    start_time !== undefined && context.trace_id !== undefined && context.span_id !== undefined
  );
}

function pythonSpan(record: Line): SpanRecord {
  return {
    traceId: hexId(record.context.trace_id),
    spanId: hexId(record.context.span_id),
    parent: hexId(record.parent_id),
    hasRemoteParent: false,
    name: record.name,
    writer: undefined,
    time: record.start_time,
    hasFailed: record.status.status_code === 'ERROR',
    attributes: new Attributes(record.attributes, (value: Unread) => value.whole()),
  };
}

/** Python puts `0x` before an id, and Tempo's API gives it in base64. A root's parent may be zeros. */
export function hexId(id: string | undefined): string | undefined {
  if (id === undefined) return undefined;
  const hex = id.endsWith('=') ? Buffer.from(id, 'base64').toString('hex') : id.toLowerCase();
  return /^(?:0x)?0{16}$/.test(hex) ? undefined : hex.replace(/^0x/, '');
}
