/**
 * Reads what `codex app-server` prints: JSON-RPC messages for any number of threads, interleaved.
 * Each `token_count` of a rollout is sent as one notification:
 *
 *     {"method":"thread/tokenUsage/updated","params":{"threadId":"01a09f5c-…","turnId":"01a09f5d-…",
 *      "tokenUsage":{"total":{"inputTokens":14200,…},"last":{"inputTokens":14200,…}}}}
 */
import { sameCounts, type Counts } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry, type Outcome } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { getOrCreate } from '../../collections.js';
import {
  count,
  fields,
  isObjectAt,
  kind,
  number,
  prefix,
  reread,
  text,
  word,
  type Read,
} from '../../input/fields.js';
import { versionRank } from '../versions.js';
import { codexGaps, failureOf, isDisconnect, type CodexCode } from './gaps.js';
import { SINCE, tierOf, type Line } from './records.js';
import { keyOf, RunningTotal } from './running-total.js';
import { emptyStream, type Stream } from './scan-stream.js';
import { Turn, type Moment } from './turns.js';

const usage = {
  inputTokens: count,
  cachedInputTokens: count,
  cacheWriteInputTokens: count,
  outputTokens: count,
  reasoningOutputTokens: count,
  totalTokens: number,
};
const error = { message: prefix(400), additionalDetails: prefix(400), codexErrorInfo: word };

/** The `params` of a notification, or the `result` of starting, resuming or forking a thread. */
const body = fields({
  threadId: word,
  thread: {
    id: word,
    parentThreadId: text,
    forkedFromId: text,
    agentRole: word,
    source: { subAgent: { thread_spawn: { parent_thread_id: text } } },
    modelProvider: word,
    cwd: word,
    createdAt: number,
    turns: [kind],
  },
  model: word,
  serviceTier: word,
  toModel: word,
  threadSettings: { model: word, serviceTier: word },
  turn: { id: text, status: word, error },
  item: {
    type: word,
    action: { type: word },
    receiverThreadIds: [text],
    agentThreadId: text,
    kind: word,
    tool: word,
    model: word,
  },
  completedAtMs: number,
  tokenUsage: { total: usage, last: usage },
  error,
});

type Body = Read<typeof body>;

/** The other methods are mostly pieces of text, and need not be looked into. */
const METHODS = new Set<unknown>([
  'thread/started',
  'thread/settings/updated',
  'thread/tokenUsage/updated',
  'turn/start',
  'turn/started',
  'turn/completed',
  'item/started',
  'item/completed',
  'model/rerouted',
  'error',
]);
const OUTCOMES = new Map<unknown, Outcome>([
  ['completed', 'succeeded'],
  ['failed', 'failed'],
  ['interrupted', 'cancelled'],
]);
/** The first mark of every stream from the app server. */
const CONNECTED = 'connected';
const MODEL_OUTPUT = new Set<unknown>(['agentMessage', 'reasoning', 'plan']);

export class AppServerReader {
  readonly #file: string;
  readonly #threads = new Map<string, ThreadReader>();
  readonly #streams: Stream[] = [];
  #version: number | undefined;

  constructor(file: string) {
    this.#file = file;
  }

  read(record: Line, line: number): void {
    const { method, result } = record;
    const { userAgent } = result;
    // The answer to `initialize` opens each connection, so here another log may have been joined on.
    if (userAgent !== undefined) {
      this.#endConnection();
      this.#version = versionRank(userAgent.slice(userAgent.indexOf('/') + 1));
    }
    if (method === undefined ? !isObjectAt(result.thread) : !METHODS.has(method)) return;
    const message = method === undefined ? reread(result, body) : record.params.read(body);
    const id = message.threadId ?? message.thread.id;
    if (id === undefined) return;
    const thread = this.#threadOf(id, line);
    thread.read(method, message, { line, time: record.emittedAtMs ?? message.completedAtMs });

    // A subagent's events have no `thread/started`. Only the item in its parent's thread links the
    // two.
    const { kind: activity, tool, agentThreadId, receiverThreadIds, model } = message.item;
    if (activity !== 'started' && tool !== 'spawnAgent') return;
    for (const child of [agentThreadId, ...receiverThreadIds]) {
      if (child !== undefined) this.#threadOf(child, line).setParent(thread, model);
    }
  }

  #threadOf(id: string, line: number): ThreadReader {
    return getOrCreate(
      this.#threads,
      id,
      () => new ThreadReader(id, { file: this.#file, line }, this.#version),
    );
  }

  finish(): Stream[] {
    this.#endConnection();
    if (this.#streams.length > 0) return this.#streams;
    // A log with no turn may have been copied too early, so it is a run unless a fuller one is here.
    const place = { file: this.#file, line: 1 };
    const gapsIfAlone = [codexGaps.at('no_own_turn', place)];
    return [
      {
        ...emptyStream(undefined, place),
        threadId: 'codex-app-server',
        marks: [CONNECTED],
        gapsIfAlone,
      },
    ];
  }

  #endConnection(): void {
    for (const thread of this.#threads.values()) this.#streams.push(...thread.finish());
    this.#threads.clear();
  }
}

class ThreadReader {
  readonly #stream: Stream;
  readonly #calls: Entry[] = [];
  /** Until the thread is seen to start from nothing, its total may hold earlier work. */
  #total = new RunningTotal(true);
  #line: number;
  #model: string | undefined;
  #provider: string | undefined;
  #tier: string | undefined;
  #subagent: string | undefined;
  #time: number | undefined;
  #isInTurn = false;
  #hasStartedTurn = false;
  #hasWorked = false;
  readonly #countsOpenResponses: boolean;
  #turn = new Turn();
  /** How many responses of this turn were reported as broken off. */
  #disconnects = 0;
  #turnHasItems = false;
  /** During a compaction: how many calls there were before it. */
  #callsBeforeCompaction: number | undefined;
  #webSearches = 0;

  constructor(id: string, place: Place, version = Infinity) {
    this.#countsOpenResponses = version < SINCE.countEndsAttempt;
    this.#stream = {
      ...emptyStream(id, place),
      marks: [CONNECTED],
      calls: this.#calls,
      totalsAfter: [],
    };
    this.#line = place.line;
  }

  setParent(parent: ThreadReader, model: string | undefined): void {
    this.#stream.parentId ??= parent.#stream.threadId;
    this.#subagent ??= 'default';
    this.#provider ??= parent.#provider;
    this.#model ??= model;
  }

  read(method: string | undefined, message: Body, { line, time }: Moment): void {
    this.#line = line;
    this.#time = time ?? this.#time;
    this.#model = message.toModel ?? message.threadSettings.model ?? message.model ?? this.#model;
    const tier = message.threadSettings.serviceTier ?? message.serviceTier;
    if (tier !== undefined || method === 'thread/settings/updated') this.#tier = tierOf(tier);
    if (isObjectAt(message.thread)) this.#readThread(message.thread, method === 'thread/started');
    else if (method === 'thread/tokenUsage/updated') this.#readCount(message.tokenUsage);
    else if (method === 'turn/started') this.#startTurn(message.turn);
    else if (method === 'turn/completed') this.#completeTurn(message.turn);
    else if (method === 'item/completed') this.#readItem(message.item);
    else if (method === 'item/started' && message.item.type === 'contextCompaction') {
      this.#callsBeforeCompaction = this.#calls.length;
    } else if (
      method === 'error' &&
      isDisconnect(`${message.error.message} ${message.error.additionalDetails}`)
    ) {
      this.#disconnects++;
      this.#stream.gaps.push(this.#gap('attempt_without_usage'));
    }
  }

  /** A thread that was only opened or looked at is no run. */
  finish(): Stream[] {
    const stream = this.#stream;
    if (!this.#hasWorked) return [];
    if (this.#isInTurn) stream.gaps.push(this.#gap('turn_unfinished'));
    if (this.#provider === 'openai')
      stream.gapsIfAlone.push(this.#gap('codex_prewarm', stream.line));
    // A child can begin to work before its parent's item names it.
    for (const call of this.#calls)
      Object.assign(call, { thread: this.#thread, subagent: this.#subagent });
    return [stream];
  }

  #readThread(thread: Body['thread'], isStart: boolean): void {
    const stream = this.#stream;
    const isEmpty = thread.forkedFromId === undefined && thread.turns.length === 0;
    if (isStart && isEmpty && !this.#hasWorked) this.#total = new RunningTotal(false);
    stream.parentId ??=
      thread.parentThreadId ?? thread.source.subAgent.thread_spawn.parent_thread_id;
    stream.project = thread.cwd;
    stream.startedAt = thread.createdAt && thread.createdAt * 1000;
    this.#subagent = stream.parentId && (thread.agentRole ?? 'default');
    this.#provider = thread.modelProvider;
  }

  #startTurn({ id }: Body['turn']): void {
    const stream = this.#stream;
    if (this.#isInTurn) stream.gaps.push(this.#gap('turn_unfinished'));
    this.#isInTurn = this.#hasStartedTurn = this.#hasWorked = true;
    this.#turn = new Turn();
    this.#turnHasItems = false;
    this.#disconnects = 0;
    stream.failure = undefined;
    stream.outcome = 'unknown';
    stream.marks.push(`started ${id}`);
  }

  #completeTurn({ id, status, error: failure }: Body['turn']): void {
    const stream = this.#stream;
    this.#noteWork();
    this.#isInTurn = false;
    stream.outcome = OUTCOMES.get(status) ?? 'unknown';
    stream.marks.push(`completed ${id}`);
    if (status === 'failed')
      stream.failure = failureOf(`${failure.codexErrorInfo} ${failure.message}`);
    if (status === 'interrupted') return void stream.gapsIfAlone.push(this.#gap('turn_aborted'));
    if (failure.codexErrorInfo === 'usageLimitExceeded') this.#turn.refused();
    const lost = this.#turn.attemptsWithoutUsage(this.#countsOpenResponses, true);
    for (const { line } of lost.slice(this.#disconnects)) {
      stream.gapsIfAlone.push(this.#gap('attempt_without_usage', line));
    }
  }

  /** Work that comes before the start of any turn shows that the log has lost its first lines. */
  #noteWork(): void {
    if (!this.#hasStartedTurn && !this.#hasWorked) {
      this.#stream.gapsIfAlone.push(this.#gap('header_missing'));
      this.#isInTurn = true;
    }
    this.#hasWorked = true;
  }

  #readItem(item: Body['item']): void {
    const { type } = item;
    const { mentions, gapsIfAlone } = this.#stream;
    this.#noteWork();
    this.#turnHasItems ||= type !== 'userMessage';
    if (MODEL_OUTPUT.has(type)) this.#turn.output(this.#line, this.#time, undefined, true);
    else if (type === 'webSearch' && (item.action.type ?? 'search') === 'search')
      this.#webSearches++;
    else if (type === 'contextCompaction') {
      const isCounted = this.#calls.length > (this.#callsBeforeCompaction ?? Infinity);
      this.#turn.compacted(isCounted);
      if (!isCounted) {
        gapsIfAlone.push({ ...this.#gap('compaction_without_usage'), purpose: 'compaction' });
      }
      this.#callsBeforeCompaction = undefined;
    }
    for (const threadId of [...item.receiverThreadIds, item.agentThreadId]) {
      if (threadId !== undefined) mentions.push({ threadId, line: this.#line });
    }
  }

  #readCount({ total, last }: Body['tokenUsage']): void {
    const stream = this.#stream;
    const meaning = this.#total.advance(
      countsOf(total),
      countsOf(last),
      total.totalTokens,
      last.totalTokens,
    );
    // On resuming a thread the server sends its last count again, outside any turn.
    if (!this.#isInTurn && meaning.is !== 'request') return;
    if (meaning.fault) stream.gapsIfAlone.push(this.#gap(meaning.fault));
    if (meaning.is === 'overflow') this.#turn.refused();
    else if (meaning.is === 'unchanged' || meaning.is === 'estimate') {
      this.#turn.idleCount({ line: this.#line, time: this.#time }, meaning.is === 'estimate');
    } else if (
      meaning.is === 'first' &&
      !this.#turnHasItems &&
      (this.#countsOpenResponses || !sameCounts(meaning.counts, meaning.total))
    ) {
      // Ahead of any output, it may only repeat the count that the thread inherited.
      stream.gapsIfAlone.push(this.#gap('first_count_unclear'));
    } else if (meaning.is === 'request' || meaning.is === 'first') {
      this.#noteWork();
      this.#addCall(meaning.counts, meaning.total ?? meaning.counts);
    }
  }

  #addCall(counts: Counts, total: Counts): void {
    const { file, marks, totalsAfter } = this.#stream;
    this.#calls.push({
      kind: 'call',
      counts,
      model: this.#model,
      provider: this.#provider,
      time: this.#time,
      purpose: this.#callsBeforeCompaction === undefined ? 'conversation' : 'compaction',
      tier: this.#tier,
      webSearches: this.#webSearches || undefined,
      file,
      line: this.#line,
    });
    marks.push(keyOf(total));
    totalsAfter?.push(total);
    this.#turn.counted();
    this.#webSearches = 0;
  }

  get #thread(): string {
    return this.#stream.parentId === undefined ? MAIN_THREAD : this.#stream.threadId;
  }

  #gap(name: CodexCode, line = this.#line): Gap {
    const scope = { thread: this.#thread, subagent: this.#subagent };
    return codexGaps.at(name, { file: this.#stream.file, line }, scope);
  }
}

function countsOf(stated: Read<typeof usage>): Counts | undefined {
  if (!isObjectAt(stated)) return undefined;
  return {
    input_tokens: stated.inputTokens,
    cached_input_tokens: stated.cachedInputTokens,
    cache_write_input_tokens: stated.cacheWriteInputTokens,
    output_tokens: stated.outputTokens,
    reasoning_tokens: stated.reasoningOutputTokens,
  };
}
