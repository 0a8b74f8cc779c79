import type { Place } from '../../accounting/gaps.js';
import { asNumber, asObject, asString, asTime, type JsonObject } from '../../json.js';
import { canRaiseInput } from '../../providers/anthropic.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { readCall, type Call } from './call.js';

/** The start or the end of a scope, or a mark that bears on a total. */
export interface Event extends Place {
  kind: 'start' | 'end' | 'cache_hit' | 'mark';
  uuid: string;
  parent?: string;
  root?: string;
  /** Microseconds since the epoch. */
  time?: number;
  isFromHooks: boolean;
  isCall: boolean;
  /** Relay's CLI opens one root for each turn of the agent behind it. */
  isTurn: boolean;
  /** On the start of an agent. */
  agent?: string;
  /** On the start of an agent that NeMo Fabric invoked. */
  runtime?: string;
  /** On the start of a Deep Agents subagent. */
  isSubagent?: boolean;
  /** On the start of a call. */
  canRaiseInput?: boolean;
  /** On an end. */
  hasFailed?: boolean;
  /** On the end of a call. */
  call?: Call;
  /** On a cache hit. */
  savedTokens?: number;
}

/** Relay's CLI logs these as `llm` scopes, but no model works on them. */
export const TOKEN_COUNTING = 'anthropic.count_tokens';

export function isEvent({ atof_version: version, kind }: JsonObject): boolean {
  return (
    typeof version === 'string' && version.startsWith('0.') && (kind === 'scope' || kind === 'mark')
  );
}

export function byTime(a: Event, b: Event): number {
  return (a.time ?? 0) - (b.time ?? 0);
}

export class EventScanner implements Scanner<Event[]> {
  readonly #path: string;
  readonly #events: Event[] = [];

  constructor(path: string) {
    this.#path = path;
  }

  read(record: JsonObject, line: number): void {
    const metadata = asObject(record.metadata);
    const kind = kindOf(record, metadata);
    const isFromHooks = asString(metadata.telemetry_schema_version)?.startsWith('hermes.') ?? false;
    if (kind === undefined || (kind === 'mark' && !isFromHooks)) return;
    const isCall = record.category === 'llm' && record.name !== TOKEN_COUNTING;
    const event: Event = {
      kind,
      uuid: asString(record.uuid) ?? digest([record.timestamp, record.name, line]),
      parent: asString(record.parent_uuid),
      root: asString(record.propagation_root_uuid),
      time: microseconds(record.timestamp),
      isFromHooks,
      isCall,
      isTurn: metadata.nemo_relay_scope_role === 'turn',
      file: this.#path,
      line,
    };
    if (kind === 'start') {
      if (isCall) event.canRaiseInput = canRaiseInput(asObject(asObject(record.data).content));
      if (record.category === 'agent') {
        event.agent = asString(record.name);
        event.runtime = asString(metadata.nemo_fabric_runtime_id);
        event.isSubagent = metadata.deepagents_agent_role === 'subagent';
      }
    } else if (kind === 'end') {
      event.hasFailed = metadata['otel.status_code'] === 'ERROR';
      if (isCall) event.call = readCall(record);
    } else event.savedTokens = asNumber(metadata['nemo_relay.response_cache.saved_tokens']);
    this.#events.push(event);
  }

  finish(): Event[] {
    return this.#events;
  }
}

function kindOf(record: JsonObject, metadata: JsonObject): Event['kind'] | undefined {
  if (record.kind === 'scope') return record.scope_category === 'start' ? 'start' : 'end';
  if (record.kind !== 'mark') return undefined;
  const isHit =
    record.name === 'response_cache' &&
    asObject(record.data).status === 'hit' &&
    metadata['nemo_relay.response_cache.surface'] === 'llm';
  return isHit ? 'cache_hit' : 'mark';
}

const BELOW_MILLISECONDS = /\.\d{3}(\d{1,3})/;

/** Calls that a cache answers last less than a millisecond, which is all that `Date` keeps. */
function microseconds(timestamp: unknown): number | undefined {
  if (typeof timestamp !== 'string') return asNumber(timestamp);
  const time = asTime(timestamp);
  const rest = BELOW_MILLISECONDS.exec(timestamp)?.[1] ?? '';
  return time === undefined ? undefined : time * 1000 + Number(rest.padEnd(3, '0'));
}
