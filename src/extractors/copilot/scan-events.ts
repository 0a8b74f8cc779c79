/** One log or one stream. They have the same events, but a stream has no header and no counts. */
import { countsBeyond, fallsShort, isBlank } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { intervalOf } from '../../accounting/intervals.js';
import { sumBy, unique } from '../../collections.js';
import { isObjectAt } from '../../input/fields.js';
import { isRefusal } from '../../providers/refusal.js';
import { twinsOf } from '../forms.js';
import { ANYWHERE, type Moment, type PartEntry } from '../parts.js';
import { CopilotReader, countsOf, sumsOf, type Line } from './records.js';

/**
 * From a `session.start` or a `session.resume` to the next. Work counts as lost from the moment that
 * it begins, and each gap here is retracted when its work ends.
 */
class Process {
  messages = 0;
  records = 0;
  lastMessage?: Moment;
  shutdown?: { id: string; sums: Entry[]; until?: number };
  /** The turn that each thread is in. A turn is one call, with its retries and its tools. */
  readonly turns = new Map<unknown, { gap: Gap; isAnswered: boolean }>();
  /** A turn that has just ended with no reply. The error that follows may show that it was refused. */
  readonly failed = new Map<unknown, Gap>();
  readonly subagents = new Map<unknown, Gap>();
  readonly compactions: Gap[] = [];
  readonly sideCalls: Gap[] = [];
  constructor(readonly from?: number) {}
}

const EVENT_THAT_COUNTS =
  /^(?:assistant\.(?:turn_start|message)$|session\.(?:resume|shutdown|error|info|usage_|compaction_)|subagent\.|model\.(?:model_call_|call_failure))/;

export class EventReader extends CopilotReader {
  #process = new Process();
  #earlierSums: Entry[] = [];
  /** With those that a fork copied. */
  #records = 0;
  #recordsShort: Gap | undefined;
  readonly #compactions: PartEntry[] = [];
  readonly #sideCalls: PartEntry[] = [];

  /** A stream ends in its result. A log never holds an event that is marked as ephemeral. */
  override endsBefore({ type, ephemeral }: Line): boolean {
    const { outcome, sessionId } = this.part;
    return type === 'session.start' || outcome !== undefined || (!!ephemeral && sessionId !== '');
  }

  override start({ type, id, timestamp, data }: Line): void {
    const header = type === 'session.start' ? data : undefined;
    const part = this.begin('log', header?.sessionId ?? '', header ? header.startTime : timestamp);
    part.project = header?.context.cwd;
    part.canProve = true;
    part.marks.push(id ?? String(timestamp));
    if (header) this.#process = new Process(header.startTime);
    if (!part.sessionId || !header?.copilotVersion) this.lose('header_missing');
  }

  override read(record: Line): void {
    const { type = '', timestamp: time } = record;
    const { part } = this;
    const { turns, failed } = this.#process;
    if (record.ephemeral && !part.sessionId) part.form = 'stream';
    const key = EVENT_THAT_COUNTS.test(type) ? (record.id ?? `line ${this.line}`) : undefined;
    if (this.isRepeat(key)) return;
    if (type === 'session.usage_record') this.#records++;
    // A fork begins with a copy of its source's events, with their ids and times.
    if (part.sessionId && (time ?? NaN) < (part.startedAt ?? NaN) && type !== 'session.start') {
      part.isFork = true;
      if (type === 'session.shutdown') this.#earlierSums = sumsOf(record.data.modelMetrics, this);
      return;
    }
    this.time = time;
    if (key) part.marks.push(key);
    const thread = (this.thread = record.agentId ?? MAIN_THREAD);
    const turn = turns.get(thread);
    if (type === 'assistant.turn_start') {
      failed.delete(thread);
      turns.set(thread, { gap: this.lose('killed'), isAnswered: false });
    } else if (type === 'assistant.message') {
      // A message outside a turn is the CLI's own. Old versions give a subagent no turns.
      if (!turn && thread === MAIN_THREAD) return;
      if (turn) turn.isAnswered = true;
      this.#process.messages++;
      this.#process.lastMessage = this.now();
      const { apiCallId } = record.data;
      if (apiCallId) (part.replies ??= []).push(apiCallId);
    } else if (type === 'assistant.turn_end') {
      this.retract(turn?.gap);
      if (turn?.isAnswered === false) failed.set(thread, this.lose('no_reply'));
      turns.delete(thread);
    } else if (type === 'session.usage_record') this.#readRecord(key, record.data);
    else if (type === 'result') {
      const outcome = record.exitCode === 0 ? 'succeeded' : 'failed';
      Object.assign(part, { form: 'stream', sessionId: record.sessionId, outcome });
    } else if (key) this.#readRare(type, key, record.data);
  }

  override finish(): void {
    const { part } = this;
    this.#endProcess();
    if (part.form === 'stream') {
      // The log of a stream judges its turns.
      part.gaps = part.gaps.filter((gap) => this.gaps.is('attempt_failed', gap));
      if (!part.outcome) this.lose('killed', ANYWHERE, part);
      part.outcome ??= 'unknown';
    }
    if (this.#recordsShort) part.gaps.push(this.#recordsShort);
    // A manual compaction is written as a side call too, and that has its response id.
    const twins = twinsOf(this.#compactions, this.#sideCalls);
    const compactions = this.#compactions.map((it, at) =>
      Object.assign(twins[at] ?? it, { key: it.key, purpose: it.purpose }),
    );
    part.entries = part.entries.concat(unique([...compactions, ...this.#sideCalls]));
  }

  #readRecord(key: string | undefined, { usage }: Line['data']): void {
    const { model, apiCallId: responseId, interactionType = 'conversation' } = usage;
    this.#process.records++;
    // With a model that GitHub serves, the CLI makes calls that nothing shows.
    if (!usage.isByok) this.part.canProve = false;
    if (usage.inputTokens === null) return void this.lose('no_usage');
    let tools: string[] | undefined;
    for (const [name, times = 0] of usage.toolCounts) {
      for (let done = 0; done < Math.min(times, 1000); done++) (tools ??= []).push(name);
    }
    const purpose = interactionType.startsWith('conversation') ? 'conversation' : 'other';
    const counts = countsOf(usage, usage.apiEndpoint);
    this.add(counts, { key, model, responseId, purpose, tools });
  }

  #readRare(type: string, key: string, data: Line['data']): void {
    const { part, thread = MAIN_THREAD } = this;
    const { turns, failed, subagents, compactions, sideCalls } = this.#process;
    if (type === 'session.resume') this.#endProcess();
    else if (type === 'session.shutdown') {
      const sums = sumsOf(data.modelMetrics, this);
      if (sums.length > 0) this.#process.shutdown = { id: key, sums, until: this.time };
    } else if (type === 'session.error' && isRefusal(data.statusCode, data.message)) {
      this.retract(failed.get(thread));
      const turn = turns.get(thread);
      if (turn) turn.isAnswered = true;
    } else if (type === 'model.call_failure' && !isRefusal(data.statusCode, data.errorMessage)) {
      this.lose('attempt_failed', { clues: { model: data.model } });
    } else if (type === 'session.info' && data.infoType === 'rewind') {
      this.loseIfAlone('rewound', ANYWHERE);
    } else if (type === 'subagent.started') {
      (part.subagents ??= []).push({ thread, subagent: data.agentName });
      subagents.set(data.toolCallId, this.lose('subagent_open'));
    } else if (type === 'subagent.completed' || type === 'subagent.failed') {
      this.retract(subagents.get(data.toolCallId));
    } else if (type === 'session.compaction_start') {
      compactions.push(this.lose('side_call', { purpose: 'compaction' }));
    } else if (type === 'session.compaction_complete' && isObjectAt(data.compactionTokensUsed)) {
      const { compactionTokensUsed: used } = data;
      this.retract(compactions.pop());
      const given = { key, model: used.model, purpose: 'compaction' } as const;
      this.#compactions.push(this.entry(countsOf(used), given));
    } else if (type === 'model.model_call_started') sideCalls.push(this.lose('side_call'));
    else if (type === 'model.model_call_success' && isObjectAt(data.responseUsage)) {
      const { responseUsage: used } = data;
      const { model, api_id: responseId } = data.modelCall;
      const counts = countsOf({
        inputTokens: used.prompt_tokens,
        cacheReadTokens: used.prompt_tokens_details.cached_tokens,
        cacheWriteTokens: used.prompt_tokens_details.cache_creation_tokens,
        outputTokens: used.completion_tokens,
        reasoningTokens: used.completion_tokens_details.reasoning_tokens,
      });
      this.retract(sideCalls.pop());
      this.#sideCalls.push(this.entry(counts, { key, model, responseId, purpose: 'other' }));
    }
    // Some events say how many records each agent has written so far.
    const written = [...data.usageAccountingWatermarks.values()];
    if (written.length === 0) return;
    const count = sumBy(written, (records = 0) => records) - this.#records;
    const particulars = { ...ANYWHERE, clues: { count } };
    this.#recordsShort = count > 0 ? this.gap('records_short', particulars) : undefined;
  }

  /** A process from before there were usage records has only its shutdown's sums. */
  #endProcess(): void {
    const { messages, records, lastMessage, shutdown, from } = this.#process;
    if (lastMessage && !(records > 0 && shutdown)) this.part.canProve = false;
    if (lastMessage && records === 0 && this.#recordsShort) {
      // Sums must not stand in for lost records: they can repeat a fork's source, or another copy.
      this.part.gaps.push(this.#recordsShort);
      this.#recordsShort = undefined;
    } else if (lastMessage && records === 0) {
      const interval = intervalOf(from, shutdown?.until ?? lastMessage.time ?? from);
      const scope = { thread: undefined, interval };
      if (!shutdown) this.lose('no_totals', { ...scope, clues: { count: messages } }, lastMessage);
      for (const sum of ownSums(shutdown?.sums ?? [], this.#earlierSums, messages)) {
        const key = `${shutdown?.id} ${sum.model}`;
        if (!isBlank(sum.counts)) this.part.entries.push({ ...sum, interval, key });
        else if (sum.requests) this.lose('no_usage', scope, lastMessage);
      }
    }
    this.#earlierSums = shutdown?.sums ?? this.#earlierSums;
    this.#process = new Process(this.time);
  }
}

/**
 * What one process used. Up to 1.0.62 its shutdown states that, and from 1.0.73 a running total. A
 * resume names no version, so the number of requests decides: a running total has about as many as
 * the shutdown before it and this process's messages together.
 */
function ownSums(sums: Entry[], earlier: Entry[], messages: number): Entry[] {
  const requestsIn = (all: Entry[]): number => sumBy(all, ({ requests = 0 }) => requests);
  const hasFallen = earlier.some(({ model, counts }) => {
    const now = sums.find((it) => it.model === model);
    return !now || fallsShort(now.counts, counts);
  });
  const surplus = requestsIn(sums) - messages;
  if (hasFallen || Math.abs(surplus - requestsIn(earlier)) >= Math.abs(surplus)) return sums;
  return sums.map((sum) => {
    const before = earlier.find(({ model }) => model === sum.model);
    if (!before) return sum;
    const requests = requestsIn([sum]) - requestsIn([before]);
    return { ...sum, counts: countsBeyond(sum.counts, before.counts), requests };
  });
}
