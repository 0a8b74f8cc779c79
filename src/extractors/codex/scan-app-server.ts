/**
 * Reads what `codex app-server` prints: JSON-RPC messages for any number of threads, interleaved.
 * Each `token_count` of a rollout is sent as one notification:
 *
 *     {"method":"thread/tokenUsage/updated","params":{"threadId":"01a09f5c-…","turnId":"01a09f5d-…",
 *      "tokenUsage":{"total":{"inputTokens":14200,…},"last":{"inputTokens":14200,…}}}}
 */
import { countsKey, sameCounts, type Counts } from '../../accounting/counts.js';
import { MAIN_THREAD, type Outcome } from '../../accounting/evidence.js';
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
import { PartReader } from '../parts.js';
import { versionRank } from '../versions.js';
import { codexGaps, failureOf, isDisconnect, type CodexCode } from './gaps.js';
import { SINCE, tierOf, type Line } from './records.js';
import { RunningTotal } from './running-total.js';
import type { Stream } from './scan-stream.js';
import { Turn } from './turns.js';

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
  readonly #threads = new Map<string, ThreadReader>();
  readonly #streams: Stream[] = [];
  #version: number | undefined;

  constructor(readonly file: string) {}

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
    thread.line = line;
    thread.readMessage(method, message, record.emittedAtMs ?? message.completedAtMs);

    // A subagent's events have no `thread/started`. Only an item in its parent's thread names it.
    const { kind: activity, tool, agentThreadId, receiverThreadIds, model } = message.item;
    if (activity !== 'started' && tool !== 'spawnAgent') return;
    for (const child of [agentThreadId, ...receiverThreadIds]) {
      if (child !== undefined) this.#threadOf(child, line).setParent(thread, model);
    }
  }

  finish(): Stream[] {
    this.#endConnection();
    if (this.#streams.length > 0) return this.#streams;
    // A log with no turn may have been copied too early, so it is a run unless a fuller one is here.
    const { part } = this.#threadOf('codex-app-server', 1);
    return [{ ...part, isUnnamed: true, gapsIfAlone: [codexGaps.at('no_own_turn', part)] }];
  }

  #threadOf(id: string, line: number): ThreadReader {
    const create = (): ThreadReader => new ThreadReader(id, this.file, line, this.#version);
    return getOrCreate(this.#threads, id, create);
  }

  /** A thread that was only opened or looked at is no run. */
  #endConnection(): void {
    for (const thread of this.#threads.values()) {
      if (thread.hasWorked) this.#streams.push(thread.finish());
    }
    this.#threads.clear();
  }
}

class ThreadReader extends PartReader<Stream, Line, CodexCode> {
  protected readonly gaps = codexGaps;
  override thread = MAIN_THREAD;
  hasWorked = false;
  readonly #countsOpenResponses: boolean;
  /** Until the thread is seen to start from nothing, its total may hold earlier work. */
  #total = new RunningTotal(true);
  #model: string | undefined;
  #provider: string | undefined;
  #tier: string | undefined;
  /** It dates calls only. A gap shows long after the request that it stands for. */
  #time: number | undefined;
  #isInTurn = false;
  #turn = new Turn();
  /** How many responses of this turn were reported as broken off. */
  #disconnects = 0;
  #turnHasItems = false;
  /** During a compaction: how many calls there were before it. */
  #callsBeforeCompaction: number | undefined;
  #webSearches = 0;

  constructor(id: string, file: string, line: number, version = Infinity) {
    super(file);
    this.line = line;
    this.#countsOpenResponses = version < SINCE.countEndsAttempt;
    this.begin('app-server', id).marks.push(CONNECTED);
  }

  setParent(parent: ThreadReader, model: string | undefined): void {
    this.part.parentId ??= parent.part.sessionId;
    this.thread = this.part.sessionId;
    this.subagent ??= 'default';
    this.#provider ??= parent.#provider;
    this.#model ??= model;
  }

  readMessage(method: string | undefined, message: Body, time: number | undefined): void {
    const { threadSettings: settings, item, error } = message;
    this.#time = time ?? this.#time;
    this.#model = message.toModel ?? settings.model ?? message.model ?? this.#model;
    const tier = settings.serviceTier ?? message.serviceTier;
    if (tier !== undefined || method === 'thread/settings/updated') this.#tier = tierOf(tier);
    if (isObjectAt(message.thread)) this.#readThread(message.thread, method === 'thread/started');
    else if (method === 'thread/tokenUsage/updated') this.#readCount(message.tokenUsage);
    else if (method === 'turn/started') this.#startTurn(message.turn);
    else if (method === 'turn/completed') this.#completeTurn(message.turn);
    else if (method === 'item/completed') this.#readItem(item);
    else if (method === 'item/started' && item.type === 'contextCompaction') {
      this.#callsBeforeCompaction = this.part.entries.length;
    } else if (method === 'error' && isDisconnect(`${error.message} ${error.additionalDetails}`)) {
      this.#disconnects++;
      this.lose('attempt_without_usage');
    }
  }

  override finish(): Stream {
    const { part: stream, thread, subagent } = this;
    if (this.#isInTurn) this.lose('turn_unfinished');
    if (this.#provider === 'openai') this.loseIfAlone('codex_prewarm', {}, stream);
    // A child can begin to work before its parent's item names it.
    for (const call of stream.entries) Object.assign(call, { thread, subagent });
    return stream;
  }

  #readThread(stated: Body['thread'], isStart: boolean): void {
    const stream = this.part;
    const isEmpty = stated.forkedFromId === undefined && stated.turns.length === 0;
    if (isStart && isEmpty && !this.hasWorked) this.#total = new RunningTotal(false);
    const spawn = stated.source.subAgent.thread_spawn;
    stream.parentId ??= stated.parentThreadId ?? spawn.parent_thread_id;
    stream.project = stated.cwd;
    stream.startedAt = stated.createdAt && stated.createdAt * 1000;
    if (stream.parentId) this.thread = stream.sessionId;
    this.subagent = stream.parentId && (stated.agentRole ?? 'default');
    this.#provider = stated.modelProvider;
  }

  #startTurn({ id }: Body['turn']): void {
    if (this.#isInTurn) this.lose('turn_unfinished');
    this.#isInTurn = this.hasWorked = true;
    this.#turn = new Turn();
    this.#turnHasItems = false;
    this.#disconnects = 0;
    this.part.failure = this.part.outcome = undefined;
    this.part.marks.push(`started ${id}`);
  }

  #completeTurn({ id, status, error }: Body['turn']): void {
    const stream = this.part;
    this.#noteWork();
    this.#isInTurn = false;
    stream.outcome = OUTCOMES.get(status);
    stream.marks.push(`completed ${id}`);
    if (status === 'failed') stream.failure = failureOf(`${error.codexErrorInfo} ${error.message}`);
    if (status === 'interrupted') return this.loseIfAlone('turn_aborted');
    if (error.codexErrorInfo === 'usageLimitExceeded') this.#turn.refused();
    const lost = this.#turn.attemptsWithoutUsage(this.#countsOpenResponses, true);
    for (const { line } of lost.slice(this.#disconnects)) {
      this.loseIfAlone('attempt_without_usage', {}, { file: this.file, line });
    }
  }

  /** Work that comes before the start of any turn shows that the log has lost its first lines. */
  #noteWork(): void {
    if (this.hasWorked) return;
    this.loseIfAlone('header_missing');
    this.#isInTurn = this.hasWorked = true;
  }

  #readItem(item: Body['item']): void {
    const { type } = item;
    const { part: stream, line } = this;
    this.#noteWork();
    this.#turnHasItems ||= type !== 'userMessage';
    if (MODEL_OUTPUT.has(type)) this.#turn.output(this, undefined, true);
    if (type === 'webSearch' && (item.action.type ?? 'search') === 'search') this.#webSearches++;
    if (type === 'contextCompaction') {
      const isCounted = stream.entries.length > (this.#callsBeforeCompaction ?? Infinity);
      this.#turn.compacted(isCounted);
      if (!isCounted) this.loseIfAlone('compaction_without_usage', { purpose: 'compaction' });
      this.#callsBeforeCompaction = undefined;
    }
    for (const threadId of [...item.receiverThreadIds, item.agentThreadId]) {
      if (threadId !== undefined) (stream.mentions ??= []).push({ threadId, line });
    }
  }

  #readCount({ total, last }: Body['tokenUsage']): void {
    const sizes = [total.totalTokens, last.totalTokens] as const;
    const count = this.#total.advance(countsOf(total), countsOf(last), ...sizes);
    // On resuming a thread the server sends its last count again, outside any turn.
    if (!this.#isInTurn && count.is !== 'request') return;
    if (count.fault) this.loseIfAlone(count.fault);
    if (count.is === 'overflow') this.#turn.refused();
    else if (count.is === 'unchanged' || count.is === 'estimate') {
      this.#turn.idleCount(this, count.is === 'estimate');
    } else if (count.is === 'request') this.#addCall(count.counts, count.total ?? count.counts);
    else if (count.is === 'first') {
      // Ahead of any output, it may only repeat the count that the thread inherited.
      const mayRepeat = this.#countsOpenResponses || !sameCounts(count.counts, count.total);
      if (mayRepeat && !this.#turnHasItems) this.loseIfAlone('first_count_unclear');
      else this.#addCall(count.counts, count.total);
    }
  }

  #addCall(counts: Counts, total: Counts): void {
    const purpose = this.#callsBeforeCompaction === undefined ? 'conversation' : 'compaction';
    const given = {
      model: this.#model,
      provider: this.#provider,
      time: this.#time,
      purpose,
    } as const;
    const call = this.add(counts, given);
    call.tier = this.#tier;
    call.webSearches = this.#webSearches || undefined;
    this.#noteWork();
    this.part.marks.push(countsKey(total));
    (this.part.totalsAfter ??= []).push(total);
    this.#turn.counted();
    this.#webSearches = 0;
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
