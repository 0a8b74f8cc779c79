/**
 * Claude Code tells of each call three times. Its events are counted. Its spans add the attempts
 * that a call took, and its metrics add an advisor's tokens, which have neither event nor span.
 */
import {
  cacheOf,
  mapCounts,
  plusStated,
  totalOf,
  type Count,
  type CountField,
} from '../../accounting/counts.js';
import { CACHE_APART, MAIN_THREAD, type Entry, type Purpose } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { intervalAround, intervalOver } from '../../accounting/intervals.js';
import { getOrCreate, groupBy } from '../../collections.js';
import { reread } from '../../input/fields.js';
import { asNumber } from '../../json.js';
import { isRefusal } from '../../providers/refusal.js';
import { claudeGaps } from '../claude-code/gaps.js';
import { wholeInput } from '../claude-code/replies.js';
import { remaindersOf } from '../claude-code/summaries.js';
import { telemetryGaps } from './gaps.js';
import { countIn, gapAt, nanosOf, requestEvent } from './records.js';
import type { Draft, LogRecord, RequestAttributes, Session, Signal } from './records.js';

export type ClaudeSignal = Event | Span | Point;

interface Event extends Signal {
  form: 'event';
  name: string | undefined;
  /** It counts from 0 in each process, and runs on when the process changes its session. */
  sequence: number;
  installation: string | undefined;
  agentId: string | undefined;
  /** The command of a prompt, or the name of a tool. */
  subject: string | undefined;
  toolUseId: string | undefined;
  requestId: string | undefined;
  request: Request | undefined;
}

interface Span extends Signal {
  form: 'span';
  key: string;
  request: Request;
  attempts: number;
  hasLostAttempt: boolean;
}

interface Point extends Signal {
  form: 'point';
  key: string;
  /** Of the points of one series, the latest holds the others. */
  series: string;
  entry: Entry;
}

interface Request {
  id: string | undefined;
  source: string;
  /** Only an `answered` or a `cut` request has counts. */
  end: 'answered' | 'cut' | 'refused' | 'failed';
  isCustomEndpoint: boolean;
  costUsd: number | undefined;
  entry: Entry;
}

const CONVERSATION = /^(?:sdk|repl_main_thread|agent[:.]|main$|subagent$)/;
/** Claude Code leaves these calls out of its metrics and of its logs' totals. */
const CHECKS = ['quota_check', 'model_validation'];
const TOKEN_TYPES = new Map<string | undefined, CountField>([
  ['input', 'input_tokens'],
  ['cacheRead', 'cached_input_tokens'],
  ['cacheCreation', 'cache_write_input_tokens'],
  ['output', 'output_tokens'],
]);

export function claudeKeyOf(signal: ClaudeSignal): string {
  if (signal.form !== 'event') return signal.key;
  return `${nanosOf(signal)} ${String(signal.sequence).padStart(9)} ${signal.name}`;
}

export function readEvent(record: LogRecord, at: Signal): Event {
  const { attributes } = record;
  const name = attributes['event.name'];
  const isTool = name === 'tool_decision' || name === 'tool_result';
  const isRequest = name === 'api_request' || name === 'api_error';
  const stated = isRequest ? reread(record, requestEvent).attributes : undefined;
  return {
    form: 'event',
    file: at.file,
    line: at.line,
    time: at.time,
    nanoseconds: at.nanoseconds,
    name,
    sequence: countIn(attributes['event.sequence']) ?? NaN,
    installation: attributes['user.id'],
    agentId: attributes.agent_id,
    subject: isTool ? attributes.tool_name : attributes.command_name,
    toolUseId: isTool ? attributes.tool_use_id : undefined,
    requestId: isTool ? attributes.request_id : undefined,
    request: stated && readRequest(stated, at, name === 'api_error'),
  };
}

export function readSpan(
  attributes: RequestAttributes,
  at: Signal,
  key: string,
  attempts: Count[],
): Span {
  const hasFailed = `${attributes.success}` === 'false';
  const request = readRequest(attributes, at, hasFailed && !countIn(attributes.input_tokens));
  if (request.end === 'answered' && hasFailed) request.end = 'cut';
  // Attempts 1, 2 are a retry, mostly after a refusal. 1, 1 are a broken stream that was sent again.
  const hasLostAttempt =
    new Set(attempts).size < attempts.length || attributes.error_class === 'aborted';
  return { form: 'span', ...at, key, request, attempts: attempts.length, hasLostAttempt };
}

export function readPoint(
  attributes: RequestAttributes,
  at: Signal,
  { key, series, tokens, since }: Pick<Point, 'key' | 'series'> & { tokens: Count; since?: number },
): Point | undefined {
  const field = TOKEN_TYPES.get(attributes.type);
  if (!field) return undefined;
  const { entry, source } = readRequest(attributes, at, false);
  entry.kind = 'remainder';
  entry.counts = mapCounts((it) => (it === field ? tokens : it === 'reasoning_tokens' ? null : 0));
  entry.interval = intervalAround([at.time, since]);
  // A metric tells only `main`, `subagent` and `auxiliary` apart.
  if (source !== 'main') entry.thread = undefined;
  if (source === 'auxiliary') entry.purpose = undefined;
  return {
    form: 'point',
    file: at.file,
    line: at.line,
    time: at.time,
    nanoseconds: 0,
    key,
    series,
    entry,
  };
}

function readRequest(attributes: RequestAttributes, at: Signal, hasFailed: boolean): Request {
  const source = attributes.query_source ?? attributes.query_source_safe ?? '';
  const agentId = attributes.agent_id;
  const provider = attributes['anthropic.provider'];
  const isSubagent = source.startsWith('agent');
  const entry: Entry = {
    kind: 'call',
    counts: {
      input_tokens: countIn(attributes.input_tokens),
      cached_input_tokens: countIn(attributes.cache_read_tokens),
      cache_write_input_tokens: countIn(attributes.cache_creation_tokens),
      output_tokens: countIn(attributes.output_tokens),
      reasoning_tokens: countIn(attributes['gen_ai.usage.reasoning.output_tokens']),
    },
    convention: CACHE_APART,
    model:
      (attributes['gen_ai.response.model'] ?? attributes.model)?.replace(/\[.*/s, '') || undefined,
    provider: provider === 'firstParty' ? undefined : provider,
    responseId: attributes['gen_ai.response.id'],
    time: at.time,
    thread: agentId ?? (isSubagent ? undefined : MAIN_THREAD),
    subagent: attributes['agent.name'] ?? (isSubagent ? /[\w-]+$/.exec(source)?.[0] : undefined),
    purpose: purposeOf(source),
    tools: undefined,
    tier: attributes.speed === 'fast' ? 'fast' : undefined,
    cacheWrite1hTokens: hourWritesIn(attributes),
    file: at.file,
    line: at.line,
  };
  const failure = isRefusal(countIn(attributes.status_code) ?? undefined) ? 'refused' : 'failed';
  return {
    id: attributes.request_id,
    source,
    end: hasFailed ? failure : attributes.request_status === undefined ? 'answered' : 'cut',
    isCustomEndpoint: `${attributes['anthropic.custom_base_url']}` === 'true',
    costUsd: asNumber(Number(attributes.cost_usd)),
    entry,
  };
}

/** A span states no split by lifetime, but names the lifetime that was asked for. */
function hourWritesIn(attributes: RequestAttributes): number | undefined {
  const asked = attributes.cache_ttl;
  const implied = asked === '1h' ? countIn(attributes.cache_creation_tokens) : asked ? 0 : null;
  return countIn(attributes.cache_creation_1h_tokens) ?? implied ?? undefined;
}

function purposeOf(source: string): Purpose | undefined {
  if (source === '') return undefined;
  if (CONVERSATION.test(source)) return 'conversation';
  if (source.includes('compact')) return 'compaction';
  return source === 'generate_session_title' ? 'title' : 'other';
}

export function claudeRuns(sessions: Session<ClaudeSignal>[]): Draft<ClaudeSignal>[] {
  const events = sessions.map(({ signals }) => signals.filter((it) => it.form === 'event'));
  const isHandedOver = handoverTest(events);
  return sessions.flatMap((session, index) => {
    const own = events[index] ?? [];
    const hasWork = own.some((it) => it.request ?? it.name === 'user_prompt');
    if (!hasWork && own.length === session.signals.length) return [];
    // Older versions number no events, so they can show no hole and prove nothing.
    const holes = own.filter(
      (it, at) => it.sequence > 0 && !follows(own[at - 1], it) && !isHandedOver(it),
    );
    return draftOf(session, own, holes);
  });
}

function follows(earlier: Event | undefined, later: Event | undefined): boolean {
  return earlier !== undefined && earlier.sequence + 1 === later?.sequence;
}

/**
 * A process changes its session at `/clear`, and with `--continue` once it has started up. The new
 * session's numbers then go on from where another session of that installation stopped.
 */
function handoverTest(sessions: readonly Event[][]): (event: Event) => boolean {
  const ends = new Map<string, { time: number; session: readonly Event[] }[]>();
  const sessionOf = new Map<Event, readonly Event[]>();
  for (const session of sessions) {
    let mayHandOver = true;
    for (const [at, event] of session.entries()) {
      const { name, subject, installation, sequence, time = 0 } = event;
      if (name === 'user_prompt') mayHandOver = subject === 'clear';
      if (!follows(session[at - 1], event)) sessionOf.set(event, session);
      if (mayHandOver && !follows(event, session[at + 1]))
        getOrCreate(ends, `${installation} ${sequence + 1}`, () => []).push({ time, session });
    }
  }
  return (event) =>
    (ends.get(`${event.installation} ${event.sequence}`) ?? []).some(
      ({ time, session }) => time <= (event.time ?? 0) && session !== sessionOf.get(event),
    );
}

function draftOf(
  session: Session<ClaudeSignal>,
  events: Event[],
  holes: Event[],
): Draft<ClaudeSignal> {
  const spans = session.signals.filter((it) => it.form === 'span');
  const spanById = new Map(spans.map((span) => [span.request.id, span]));
  spanById.delete(undefined);
  const requests = (events.length > 0 ? events : spans).flatMap(({ request }) => request ?? []);
  const calls = requests.filter(({ end }) => end === 'answered' || end === 'cut');
  const toolUses = groupBy(events.filter(isOfToolUse), (it) => it.requestId);
  for (const { id, entry } of calls) {
    const fromSpan = spanById.get(id)?.request.entry;
    entry.responseId ??= fromSpan?.responseId;
    entry.counts = { ...entry.counts, reasoning_tokens: fromSpan?.counts.reasoning_tokens ?? null };
    const uses = toolUses.get(id)?.map((it) => [it.toolUseId, it.subject as string] as const);
    entry.tools = uses && [...new Map(uses).values()];
  }

  const shown = requests.map((request) => ({ request, gap: lossOf(request) }));
  const broken = new Set(shown.flatMap(({ request, gap }) => (gap && request.id) ?? []));
  const losses = shown.flatMap(({ gap }) => gap ?? []);
  for (const { request, hasLostAttempt } of spans) {
    if (hasLostAttempt && !broken.has(request.id ?? ''))
      losses.push(gapAt('attempt_lost', request.entry, { model: request.entry.model }));
  }

  const isCheck = ({ source }: Request): boolean => CHECKS.includes(source);
  const from = (source: string): Request[] => calls.filter((it) => it.source === source);
  const sideCalls = requests.filter((it) => it.entry.purpose !== 'conversation' && !isCheck(it));
  const isWhole =
    events.some(({ sequence }) => sequence >= 0) &&
    holes.length === 0 &&
    sideCalls.every(({ id }) => spanById.get(id)?.attempts === 1) &&
    from('side_question').length >= events.filter((it) => isPrompt(it, 'btw')).length;
  const counted = calls.filter((it) => !isCheck(it)).map(({ entry }) => entry);
  const USD = calls.reduce((sum, it) => plusStated(sum, it.costUsd ?? null), null as Count);
  return {
    sessions: [session],
    entries: calls.map(({ entry }) => entry).concat(beyondCalls(session.signals, counted)),
    gaps: [
      ...losses,
      ...from('web_search_tool').map(({ entry }) => gapAt('searches_uncounted', entry)),
      ...holes.map((event) => holeGap(event, events)),
      ...unanswered(events).map((it) => gapAt('unfinished', { ...it, thread: MAIN_THREAD })),
    ],
    harnessEstimates: USD === null ? undefined : { USD },
    supplement: {
      uncounted: new Set(calls.filter(isCheck).map(({ entry }) => entry)),
      // A log shows for itself what happened to its conversation's requests.
      losses: losses.filter(({ purpose }) => purpose !== 'conversation' && purpose !== undefined),
      rulesOut: isWhole
        ? [
            { matches: isSideCallDoubt },
            { matches: isModelCheck, times: from('model_validation').length },
          ]
        : undefined,
    },
  };
}

function isOfToolUse({ requestId, subject }: Event): boolean {
  return requestId !== undefined && subject !== undefined;
}

function isPrompt({ name, subject }: Event, command: string | undefined): boolean {
  return name === 'user_prompt' && subject === command;
}

function lossOf({ end, entry, isCustomEndpoint }: Request): Gap | undefined {
  const { counts, model, purpose } = entry;
  if (end === 'refused') return undefined;
  if (end === 'failed') return gapAt('attempt_lost', entry, { model });
  if (!wholeInput(counts)) return gapAt('usage_missing', entry, { model });
  // Its input is counted, and its output is a placeholder.
  if (end === 'cut') return gapAt('attempt_lost', entry, { model, inputTokens: 0 });
  const mayLackCache = isCustomEndpoint && purpose === 'conversation' && cacheOf(counts) === 0;
  return mayLackCache ? gapAt('cache_not_reported', entry) : undefined;
}

/** At most every second event is a call: each follows a prompt or a tool's result. */
function holeGap(after: Event, events: readonly Event[]): Gap {
  const before = events[events.indexOf(after) - 1];
  const isInProcess = before !== undefined && before.sequence < after.sequence;
  const missing = after.sequence - (isInProcess ? before.sequence + 1 : 0);
  return telemetryGaps.at('events_missing', after, {
    detail: `${missing} before number ${after.sequence}`,
    hides: 'request',
    clues: { count: Math.ceil(missing / 2) },
    interval: before && intervalOver([before, after]),
  });
}

/** The prompts and tool results of the main thread after which their process made no request. */
function unanswered(events: readonly Event[]): Event[] {
  const found: Event[] = [];
  let waiting: Event | undefined;
  for (const [at, event] of events.entries()) {
    const { name, agentId, request, sequence } = event;
    if (isPrompt(event, undefined) || (name === 'tool_result' && !agentId)) waiting = event;
    else if (request && !agentId && (request.entry.purpose ?? 'conversation') === 'conversation')
      waiting = undefined;
    const next = events[at + 1];
    if (!waiting || (next && !(next.sequence <= sequence))) continue;
    found.push(waiting);
    waiting = undefined;
  }
  return found;
}

/** What the metrics hold beyond these calls. With no calls, each export keeps its own interval. */
function beyondCalls(signals: readonly ClaudeSignal[], calls: readonly Entry[]): Entry[] {
  const points = signals.filter((it) => it.form === 'point');
  const sums = [...new Map(points.map(({ series, entry }) => [series, entry])).values()];
  const last = sums.at(-1);
  if (!last) return [];
  if (calls.length === 0) {
    const alike = groupBy(sums, (it) =>
      [it.time, it.model, it.tier, it.purpose, it.thread, it.subagent].join(),
    );
    return Array.from(alike.values(), (parts) => ({
      ...(parts[0] as Entry),
      counts: totalOf(parts),
    }));
  }
  const models = sums.map(({ model, counts }) => ({
    model,
    counts,
    cacheWrite1hTokens: undefined,
    webSearches: 0,
  }));
  const interval = intervalAround(
    sums.map((it) => it.time).concat(sums.map((it) => it.interval?.from)),
  );
  return remaindersOf({ file: last.file, line: last.line, models, costUsd: undefined }, calls, {
    interval,
    sideCalls: [],
    unfinished: new Set(),
    lacksReplies: true,
  });
}

/** A stream's doubt about a subagent's last reply has the same code, and stays. */
function isSideCallDoubt(gap: Gap): boolean {
  return claudeGaps.is('claude_side_calls', gap) && !claudeGaps.is('subagent_unprinted', gap);
}

function isModelCheck(gap: Gap): boolean {
  return claudeGaps.is('model_check', gap);
}
