/** One log or one stream. They have the same events, but a stream has no header and no counts. */
import { countsBeyond, fallsShort, isBlank } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { isObjectAt, reread, type Read } from '../../input/fields.js';
import { isRefusal } from '../../providers/refusal.js';
import { twinsOf } from '../forms.js';
import { copilotGaps, type CopilotGap } from './gaps.js';
import {
  countsOf,
  details,
  newCopilotPart,
  sumsOf,
  type CopilotPart,
  type Line,
} from './records.js';

type Moment = Place & { time: number | undefined; thread: string };

/** From a `session.start` or a `session.resume` to the next. */
class Process {
  messages = 0;
  records = 0;
  lastMessage?: Moment;
  shutdown?: { id: string; sums: Entry[]; until?: number };
  /** The turn that each thread is in. A turn is one call, with its retries and its tools. */
  readonly turns = new Map<string, Moment & { isAnswered: boolean }>();
  /** A turn that has just ended with no reply. The error that follows may show that it was refused. */
  readonly failed = new Map<string, Moment>();
  readonly subagents = new Map<string | undefined, Moment>();
  readonly compactions: Moment[] = [];
  readonly sideCalls: Moment[] = [];
  constructor(readonly from?: number) {}
}

const RARE_EVENT =
  /^(?:session\.(?:resume|shutdown|error|info|usage_|compaction_)|subagent\.|model\.(?:model_call_|call_failure))/;

export class EventReader {
  readonly part: CopilotPart;
  #process = new Process();
  #earlierSums: Entry[] = [];
  #records = 0;
  #recordsShort: Gap | undefined;
  readonly #compactions = new Map<Entry, string>();
  readonly #sideCalls = new Map<Entry, string>();
  readonly #failedAttempts: Gap[] = [];

  constructor(first: Line, place: Place) {
    const part = (this.part = newCopilotPart('log', '', place));
    const { sessionId, startTime, copilotVersion, context } = reread(first.data, details);
    part.marks.push(first.id ?? String(first.timestamp));
    part.startedAt = first.timestamp;
    if (first.type === 'session.start') {
      Object.assign(part, {
        sessionId: sessionId ?? '',
        startedAt: startTime,
        project: context.cwd,
      });
      this.#process = new Process(startTime);
    }
    if (!part.sessionId || !copilotVersion) part.gaps.push(copilotGaps.at('header_missing', place));
  }

  read(record: Line, line: number): void {
    const { type = '', timestamp: time } = record;
    const part = this.part;
    part.records++;
    if (record.ephemeral && !part.sessionId) part.form = 'stream';
    if (type === 'session.usage_record') this.#records++;
    // A fork begins with a copy of its source's events, with their ids and times.
    if (part.sessionId && (time ?? NaN) < (part.startedAt ?? NaN) && type !== 'session.start') {
      part.isFork = true;
      if (type === 'session.shutdown')
        this.#earlierSums = sumsOf(reread(record.data, details).modelMetrics, part);
      return;
    }
    const { turns, failed } = this.#process;
    const at = { file: part.file, line, time, thread: record.agentId ?? MAIN_THREAD };
    const turn = turns.get(at.thread);
    if (type === 'assistant.turn_start') {
      this.#endTurn(at.thread);
      turns.set(at.thread, { file: at.file, line, time, thread: at.thread, isAnswered: false });
      part.marks.push(idOf(record, line));
    } else if (type === 'assistant.message') {
      // A message outside a turn is the CLI's own. Old versions give a subagent no turns.
      if (!turn && at.thread === MAIN_THREAD) return;
      if (turn) turn.isAnswered = true;
      this.#process.messages++;
      this.#process.lastMessage = at;
      const { apiCallId } = record.data;
      if (apiCallId) part.replies.push(apiCallId);
    } else if (type === 'assistant.turn_end') {
      if (turn?.isAnswered === false) failed.set(at.thread, at);
      turns.delete(at.thread);
    } else if (type === 'session.usage_record') this.#readRecord(record, at);
    else if (type === 'result') {
      const outcome = record.exitCode === 0 ? 'succeeded' : 'failed';
      Object.assign(part, { form: 'stream', sessionId: record.sessionId, outcome });
    } else if (RARE_EVENT.test(type))
      this.#readRare(type, idOf(record, line), reread(record.data, details), at);
  }

  finish(): CopilotPart {
    const part = this.part;
    this.#endProcess(undefined);
    // The log of a stream judges its turns.
    if (part.form === 'stream') part.gaps = part.outcome ? [] : [copilotGaps.at('killed', part)];
    part.gaps = part.gaps.concat(this.#failedAttempts, this.#recordsShort ?? []);
    // A manual compaction is written as a side call too, and that has its response id.
    const compactions = [...this.#compactions];
    twinsOf([...this.#compactions.keys()], [...this.#sideCalls.keys()]).forEach((twin, index) => {
      const [entry, id] = compactions[index] as [Entry, string];
      this.#add(twin ? { ...twin, purpose: 'compaction' } : entry, id);
      if (twin) this.#sideCalls.delete(twin);
    });
    for (const [entry, id] of this.#sideCalls) this.#add(entry, id);
    return part;
  }

  #readRecord(record: Line, { file, line, time, thread }: Moment): void {
    const { usage } = record.data;
    const { model, apiCallId: responseId, interactionType: kind = 'conversation' } = usage;
    this.#process.records++;
    // With a model that GitHub serves, the CLI makes calls that nothing shows.
    if (!usage.isByok) this.part.canProve = false;
    if (usage.inputTokens === null) return this.#flag('no_usage', { file, line, time, thread });
    const tools: string[] = [];
    for (const [name, times = 0] of usage.toolCounts) {
      for (let done = 0; done < Math.min(times, 1000); done++) tools.push(name);
    }
    const entry: Entry = {
      kind: 'call',
      file,
      line,
      model,
      responseId,
      time,
      thread,
      counts: countsOf(usage, usage.apiEndpoint),
      purpose: kind.startsWith('conversation') ? 'conversation' : 'other',
      tools: tools.length > 0 ? tools : undefined,
    };
    this.#add(entry, idOf(record, line));
  }

  #readRare(type: string, id: string, data: Read<typeof details>, at: Moment): void {
    const [part, process] = [this.part, this.#process];
    part.marks.push(id);
    if (type === 'session.resume') this.#endProcess(at.time);
    else if (type === 'session.shutdown' && data.modelMetrics.size > 0) {
      // A copy with a torn record falls back on these sums, and must still be known for a copy.
      for (const model of data.modelMetrics.keys()) part.marks.push(`${id} ${model}`);
      process.shutdown = { id, sums: sumsOf(data.modelMetrics, at), until: at.time };
    } else if (type === 'session.error' && isRefusal(data.statusCode, data.message)) {
      process.failed.delete(at.thread);
      const turn = process.turns.get(at.thread);
      if (turn) turn.isAnswered = true;
    } else if (type === 'model.call_failure' && !isRefusal(data.statusCode, data.errorMessage)) {
      this.#failedAttempts.push({ ...gapAt('attempt_failed', at), clues: { model: data.model } });
    } else if (type === 'session.info' && data.infoType === 'rewind') {
      part.rewinds.push(copilotGaps.at('rewound', at));
    } else if (type === 'subagent.started') {
      part.agents[at.thread] = data.agentName;
      process.subagents.set(data.toolCallId, at);
    } else if (type === 'subagent.completed' || type === 'subagent.failed') {
      process.subagents.delete(data.toolCallId);
    } else if (type === 'session.compaction_start') process.compactions.push(at);
    else if (type === 'model.model_call_started') process.sideCalls.push(at);
    else if (type === 'session.compaction_complete' && isObjectAt(data.compactionTokensUsed)) {
      const { compactionTokensUsed: used } = data;
      process.compactions.pop();
      this.#compactions.set(
        { kind: 'call', ...at, counts: countsOf(used), model: used.model, purpose: 'compaction' },
        id,
      );
    } else if (type === 'model.model_call_success' && isObjectAt(data.responseUsage)) {
      const { responseUsage: used, modelCall } = data;
      const counts = countsOf({
        inputTokens: used.prompt_tokens,
        cacheReadTokens: used.prompt_tokens_details.cached_tokens,
        cacheWriteTokens: used.prompt_tokens_details.cache_creation_tokens,
        outputTokens: used.completion_tokens,
        reasoningTokens: used.completion_tokens_details.reasoning_tokens,
      });
      process.sideCalls.pop();
      this.#sideCalls.set(
        {
          kind: 'call',
          ...at,
          counts,
          model: modelCall.model,
          responseId: modelCall.api_id,
          purpose: 'other',
        },
        id,
      );
    }
    const marks = [...data.usageAccountingWatermarks.values()];
    if (marks.length === 0) return;
    const count = marks.reduce((sum: number, mark = 0) => sum + mark, -this.#records);
    this.#recordsShort =
      count > 0 ? copilotGaps.at('records_short', at, { clues: { count } }) : undefined;
  }

  #endProcess(time: number | undefined): void {
    const open = this.#process;
    const { messages, records, lastMessage, shutdown, from } = open;
    for (const thread of new Set([...open.turns.keys(), ...open.failed.keys()]))
      this.#endTurn(thread);
    for (const at of open.subagents.values()) this.#flag('subagent_open', at);
    for (const at of open.compactions) this.#flag('side_call', at, { purpose: 'compaction' });
    for (const at of open.sideCalls) this.#flag('side_call', at);
    if (lastMessage && !(records > 0 && shutdown)) this.part.canProve = false;
    if (lastMessage && records === 0) {
      const interval =
        from === undefined
          ? undefined
          : { from, until: shutdown?.until ?? lastMessage.time ?? from };
      if (!shutdown)
        this.#flag('no_totals', lastMessage, {
          interval,
          thread: undefined,
          clues: { count: messages },
        });
      for (const sum of ownSums(shutdown?.sums ?? [], this.#earlierSums, messages)) {
        if (!isBlank(sum.counts)) this.#add({ ...sum, interval }, `${shutdown?.id} ${sum.model}`);
        else if (sum.requests) this.#flag('no_usage', lastMessage);
      }
    }
    this.#earlierSums = shutdown?.sums ?? this.#earlierSums;
    this.#process = new Process(time);
  }

  #endTurn(thread: string): void {
    const { turns, failed } = this.#process;
    const [open, empty] = [turns.get(thread), failed.get(thread)];
    if (open) this.#flag('killed', open);
    if (empty && failed.delete(thread)) this.#flag('no_reply', empty);
  }

  #add(entry: Entry, id: string): void {
    this.part.entries.push(entry);
    this.part.ids.push(id);
  }

  #flag(name: CopilotGap, at: Moment, more?: Partial<Gap>): void {
    this.part.gaps.push({ ...gapAt(name, at), ...more });
  }
}

function gapAt(name: CopilotGap, at: Moment): Gap {
  return copilotGaps.at(name, at, { thread: at.thread, interval: instant(at.time) });
}

function idOf(record: Line, line: number): string {
  return record.id ?? `line ${line}`;
}

/**
 * What one process used. Up to 1.0.62 its shutdown states that, and from 1.0.73 a running total. A
 * resume names no version, so the number of requests decides: a running total has about as many as
 * the shutdown before it and this process's messages together.
 */
function ownSums(sums: Entry[], earlier: Entry[], messages: number): Entry[] {
  const requestsIn = (all: Entry[]): number =>
    all.reduce((sum, { requests = 0 }) => sum + requests, 0);
  const hasFallen = earlier.some(({ model, counts }) => {
    const now = sums.find((it) => it.model === model);
    return !now || fallsShort(now.counts, counts);
  });
  const surplus = requestsIn(sums) - messages;
  if (hasFallen || Math.abs(surplus - requestsIn(earlier)) >= Math.abs(surplus)) return sums;
  return sums.map((sum) => {
    const before = earlier.find(({ model }) => model === sum.model);
    if (!before) return sum;
    return {
      ...sum,
      counts: countsBeyond(sum.counts, before.counts),
      requests: requestsIn([sum]) - requestsIn([before]),
    };
  });
}
