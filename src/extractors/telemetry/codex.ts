/**
 * Codex sends one event for each request and one for each response's usage. They have neither an
 * id nor a sequence number, so a loss shows only where the two do not come out even.
 */
import type { Counts } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { getOrCreate, groupBy, topFinder } from '../../collections.js';
import { asString } from '../../json.js';
import { isBilledRejection } from '../../providers/refusal.js';
import { tierOf } from '../../providers/reply.js';
import { codexGaps } from '../codex/gaps.js';
import { telemetryGaps } from './gaps.js';
import { countIn, gapAt, nanosOf } from './records.js';
import type { Draft, EventAttributes, Session, Signal } from './records.js';

export interface CodexEvent extends Signal {
  kind: Kind;
  /** The provider of a `start`, the tool of a `tool`, the child of a `spawn`, the tier of a `usage`. */
  name: string | undefined;
  agent: string | undefined;
  model: string | undefined;
  counts: Counts | undefined;
}

// prettier-ignore
type Kind = 'start' | 'prewarmed' | 'prompt' | 'tool' | 'spawn'
  | 'request' | 'socket' | 'refused' | 'usage' | 'completed' | 'error';

const NAMES: Partial<Record<Kind, (attributes: EventAttributes) => string | undefined>> = {
  start: (it) => it.provider_name,
  tool: (it) => it.tool_name,
  spawn: (it) => it.receiver_thread_id,
  usage: (it) => it.service_tier,
};

export function codexKeyOf(event: CodexEvent): string {
  return `${nanosOf(event)} ${event.kind} ${event.name}`;
}

export function readCodexEvent(attributes: EventAttributes, at: Signal): CodexEvent | undefined {
  const kind = kindOf(attributes);
  if (!kind) return undefined;
  const counts = kind === 'usage' && {
    input_tokens: countIn(attributes.input_token_count),
    cached_input_tokens: countIn(attributes.cached_token_count),
    cache_write_input_tokens: countIn(attributes.cache_write_token_count),
    output_tokens: countIn(attributes.output_token_count),
    reasoning_tokens: countIn(attributes.reasoning_token_count),
  };
  const path = attributes.agent_name;
  return {
    file: at.file,
    line: at.line,
    time: at.time,
    nanoseconds: at.nanoseconds,
    kind,
    name: NAMES[kind]?.(attributes),
    // The root is `/root`, and a review has its thread's id here.
    agent: path && /^\/root\/(?:.*\/)?(\w{1,64})$/.exec(path)?.[1],
    model: attributes.model,
    counts: counts || undefined,
  };
}

function kindOf(attributes: EventAttributes): Kind | undefined {
  switch (attributes['event.name']) {
    case 'codex.conversation_starts':
      return 'start';
    case 'codex.startup_phase':
      return attributes['startup.phase'] === 'startup_prewarm_resolve' ? 'prewarmed' : undefined;
    case 'codex.user_prompt':
      return 'prompt';
    case 'codex.tool_result':
      return 'tool';
    case 'codex.agent_communication':
      return attributes.kind === 'spawn' ? 'spawn' : undefined;
    case 'codex.websocket_request':
      return 'socket';
    case 'codex.api_request': {
      // Older versions name no endpoint, and send this event for model requests only.
      if (attributes.endpoint?.includes('/responses') === false) return undefined;
      const status = countIn(attributes['http.response.status_code']) ?? 0;
      const mayBeBilled = isBilledRejection(status, asString(attributes['error.message']));
      return status >= 400 && !mayBeBilled ? 'refused' : 'request';
    }
    case 'codex.sse_event':
      if (attributes.input_token_count !== undefined) return 'usage';
      if (attributes['error.message'] !== undefined) return 'error';
      return attributes['event.kind'] === 'response.completed' ? 'completed' : undefined;
    default:
      return undefined;
  }
}

type Thread = Session<CodexEvent>;

const WORK: readonly Kind[] = ['prompt', 'request', 'socket', 'refused', 'usage'];

/** A run is a thread with those that it spawned. Only rollouts link a review to its thread. */
export function codexRuns(sessions: Thread[]): Draft<CodexEvent>[] {
  const threads = new Map(sessions.map((thread) => [thread.id, thread]));
  const spawns = new Map<string, { parent: string; event: CodexEvent }>();
  for (const { id: parent, signals } of sessions) {
    for (const event of signals) {
      const { kind, name: id } = event;
      if (kind !== 'spawn' || id === undefined) continue;
      spawns.set(id, { parent, event });
      getOrCreate(threads, id, () => ({ id, user: undefined, signals: [] }));
    }
  }
  const rootOf = topFinder((id: string) => spawns.get(id)?.parent);
  return [...groupBy(threads.values(), ({ id }) => rootOf(id))].flatMap(([rootId, family]) => {
    if (!family.some(({ signals }) => signals.some(({ kind }) => WORK.includes(kind)))) return [];
    family.sort((a, b) => Number(b.id === rootId) - Number(a.id === rootId));
    const accounts = family.map(({ id, signals }) =>
      accountFor(signals, id === rootId ? MAIN_THREAD : id, signals[0] ?? spawns.get(id)?.event),
    );
    const entries = accounts.flatMap((it) => it.entries);
    const losses = accounts.flatMap((it) => it.losses);
    return {
      sessions: family as [Thread, ...Thread[]],
      entries,
      gaps: losses.concat(accounts.flatMap((it) => it.holes)),
      supplement: {
        uncounted: new Set(entries.filter(isPrewarm)),
        losses,
        rulesOut: accounts.every((it) => it.isWhole) ? [{ matches: isUnloggedRequest }] : undefined,
      },
    };
  });
}

function isUnloggedRequest(gap: Gap): boolean {
  return codexGaps.is('codex_prewarm', gap) || codexGaps.is('codex_remote_compaction', gap);
}

/** The request that warms up a WebSocket asks for no reply. */
function isPrewarm({ counts }: { counts?: Counts }): boolean {
  return counts?.output_tokens === 0;
}

interface Account {
  entries: Entry[];
  /** Requests that have no usage. */
  losses: Gap[];
  /** Signs that the telemetry lacks events. */
  holes: Gap[];
  isWhole: boolean;
}

function accountFor(events: readonly CodexEvent[], thread: string, first?: Signal): Account {
  const subagent = thread === MAIN_THREAD ? undefined : events.find((it) => it.agent)?.agent;
  const gap = (name: Parameters<typeof gapAt>[0], at: Signal, count?: number): Gap =>
    gapAt(
      name,
      { file: at.file, line: at.line, time: at.time, thread, subagent },
      { count, model: events[0]?.model },
    );
  const [entries, losses, holes]: [Entry[], Gap[], Gap[]] = [[], [], []];
  let provider: string | undefined;
  /** A prompt or a tool's result that no request has followed yet. */
  let unsent: CodexEvent | undefined;
  /** The latest request, until its response ends. */
  let waiting: CodexEvent | undefined;
  /** The latest request whose response had no usage when the next was sent. */
  let unanswered: CodexEvent | undefined;
  let latest = { event: undefined as CodexEvent | undefined, tools: [] as string[], hasEnd: true };
  for (const event of events) {
    const { kind, name, counts, file, line, time, model } = event;
    if (kind === 'start') {
      if (unsent) holes.push(gap('unfinished', unsent));
      [provider, unsent] = [name?.toLowerCase(), undefined];
    } else if (kind === 'prompt' || kind === 'tool') {
      unsent = event;
      // A tool can finish before the response that asked for it does.
      if (kind === 'tool' && name) latest.tools.push(name);
    } else if (kind === 'request' || kind === 'socket') {
      if (!latest.hasEnd) unanswered = latest.event;
      [unsent, waiting, latest] = [undefined, event, { event, tools: [], hasEnd: false }];
    } else if (kind === 'refused') [unsent, waiting] = [undefined, undefined];
    else if (kind === 'completed') waiting = undefined;
    else if (kind === 'error') {
      // One broken stream is reported twice.
      if (!latest.hasEnd || losses.length === 0) losses.push(gap('attempt_lost', event));
      [waiting, latest.hasEnd] = [undefined, true];
    } else if (counts) {
      const purpose = isPrewarm(event) ? 'other' : 'conversation';
      const [tier, tools] = [tierOf(name) || undefined, latest.hasEnd ? undefined : latest.tools];
      // prettier-ignore
      entries.push({
        kind: 'call', counts, model, provider, time, thread, subagent, purpose, tools, tier, file, line,
      });
      [waiting, latest.hasEnd] = [undefined, true];
    }
  }
  for (const entry of entries) if (entry.tools?.length === 0) entry.tools = undefined;

  const countOf = (kind: Kind): number => events.filter((it) => it.kind === kind).length;
  const [starts, sockets] = [countOf('start'), countOf('socket')];
  const open = sockets + countOf('request') - entries.length;
  const lost = open - losses.length - Number(waiting !== undefined);
  const [stop, lostAt] = [waiting ?? unsent, unanswered ?? latest.event];
  if (lost > 0 && lostAt) losses.push(gap('usage_missing', lostAt, lost));
  if (stop) holes.push(gap('unfinished', stop));
  if (first && (starts === 0 || open < 0))
    holes.push(telemetryGaps.at('events_missing', first, { thread, subagent }));
  const prewarms = entries.filter(isPrewarm).length;
  const hasPrewarms = sockets === 0 || prewarms >= Math.max(starts, countOf('prewarmed'));
  return { entries, losses, holes, isWhole: starts > 0 && open === 0 && hasPrewarms };
}
