import type { Counts } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { asObject, asString, asTime, type JsonObject } from '../../json.js';
import { announcesAutoReview, blindSpotsOf, enablesAutoReview } from './blind-spots.js';
import type { Rollout } from './facts.js';
import { codexGaps, failureOf, type CodexCode } from './gaps.js';
import {
  inheritsTotal,
  isImportedTurn,
  isOwnTurn,
  replaysHistory,
  SINCE,
  type Header,
} from './header.js';
import { addMentions, addSpawnResult } from './mentions.js';
import { RunningTotal } from './running-total.js';
import { Turns } from './turns.js';
import { readUsage } from './usage.js';

/** The whole result of a tool that the user interrupted. Output that only quotes it is longer. */
const ABORTED_TOOL = /^[^]{0,60}aborted by user[^]{0,60}$/;

/** Reads the lines of one thread, from its header on. */
export class RolloutReader {
  readonly rollout: Rollout;
  /** True while the lines are a fork's copy of its source's history. */
  replaying: boolean;
  readonly #total: RunningTotal;
  readonly #turns: Turns;
  readonly #flagged = new Set<CodexCode>();
  #nextOrdinal: number | undefined;
  #lastLine: number;
  #model: string | undefined;
  #tier: string | undefined;
  #hasRecords = false;
  #importing = false;
  #hasImports = false;
  readonly #spawnCalls = new Set<unknown>();

  constructor(header: Header, { file, line }: Place) {
    this.rollout = {
      header,
      file,
      line,
      size: 0,
      calls: [],
      reviewerCalls: [],
      gaps: [],
      turns: 0,
      closedTurns: [],
      mentions: [],
      reviews: [],
      totals: [],
      peakInput: 0,
      outcome: 'unknown',
    };
    this.replaying = replaysHistory(header);
    this.#total = new RunningTotal(inheritsTotal(header));
    this.#turns = new Turns(this.rollout);
    this.#lastLine = line;
  }

  /** Counts a line that was passed over unread. */
  skip(): void {
    this.rollout.size++;
    if (this.#nextOrdinal !== undefined) this.#nextOrdinal++;
  }

  read(record: JsonObject, line: number): void {
    this.rollout.size++;
    this.#lastLine = line;
    this.#checkOrdinal(record.ordinal, line);
    const payload = asObject(record.payload);
    if (record.type === 'event_msg') this.#readEvent(record, payload, line);
    else if (record.type === 'turn_context') this.#readContext(payload, line);
    else if (this.replaying || this.#importing) return;
    else if (record.type === 'response_item') this.#readItem(record, payload, line);
    else if (record.type === 'token_usage_record') this.#readUsageRecord(record, payload, line);
    else if (record.type === 'compacted') this.#readCompaction(payload, line);
  }

  finish(): Rollout {
    const { header, line } = this.rollout;
    this.#turns.end(this.#lastLine);
    const isOnlyImported = this.#hasImports && this.rollout.turns === 0;
    if (isOnlyImported) return this.rollout;
    if (header.version === undefined) this.flag('header_missing', line);
    else if (this.rollout.turns === 0 && !this.#flagged.has('rollout_without_usage')) {
      this.flag('no_own_turn', line);
    }
    for (const code of blindSpotsOf(header, this.#hasRecords)) this.flag(code, line);
    this.rollout.peakInput = this.#total.peakInput;
    this.rollout.endOrdinal = this.#nextOrdinal;
    return this.rollout;
  }

  flag(code: CodexCode, line: number): void {
    if (this.#flagged.has(code)) return;
    this.#flagged.add(code);
    this.rollout.gaps.push(codexGaps.at(code, { file: this.rollout.file, line }));
  }

  #checkOrdinal(ordinal: unknown, line: number): void {
    const expected = this.#nextOrdinal;
    this.#nextOrdinal = typeof ordinal === 'number' ? ordinal + 1 : undefined;
    if (typeof ordinal === 'number' && ordinal !== (expected ?? ordinal)) {
      this.flag('lines_missing', line);
    }
  }

  #readEvent(record: JsonObject, event: JsonObject, line: number): void {
    const { type } = event;
    const turnId = asString(event.turn_id);
    const startsTurn = type === 'task_started' || type === 'turn_started';
    if (startsTurn && turnId && isOwnTurn(this.rollout.header, turnId)) this.replaying = false;
    if (startsTurn) this.#importing = isImportedTurn(turnId);
    this.#hasImports ||= this.#importing;

    if (type === 'token_count') this.#readCount(record, event, line);
    else if (type === 'thread_settings_applied')
      this.#readSettings(asObject(event.thread_settings));
    else if (this.replaying) return;
    else if (this.#importing) this.#importing = type !== 'task_complete';
    else if (startsTurn) {
      this.#turns.start(turnId, line);
      const isInTerminal = asObject(event.turn_attribution).turn_trigger === 'user';
      if (isInTerminal && this.rollout.header.source === 'exec') this.flag('codex_title', line);
    } else if (type === 'task_complete' || type === 'turn_complete') {
      const { codex_error_info: kind, message } = asObject(event.error);
      if (kind === 'usage_limit_exceeded') this.#turns.current.refused();
      this.rollout.failure = event.error
        ? failureOf(`${asString(kind)} ${asString(message)}`)
        : undefined;
      this.#turns.complete(turnId, Boolean(event.error));
    } else if (type === 'turn_aborted') this.#turns.abort(turnId, line);
    else if (type === 'raw_response_completed') this.#readReviewerCopy(record, event, line);
    else {
      const item = type === 'item_completed' ? asObject(event.item) : event;
      const entersReview = item.type === 'EnteredReviewMode' || item.type === 'entered_review_mode';
      if (entersReview) this.#turns.enterReview({ line, time: asTime(record.timestamp) });
      else addMentions(item, line, this.rollout.mentions);
    }
  }

  #readContext(context: JsonObject, line: number): void {
    this.#model = asString(context.model) ?? this.#model;
    if (this.replaying || this.#importing) return;
    this.#turns.request();
    if (enablesAutoReview(context)) this.#noteAutoReview(line);
  }

  #readSettings(settings: JsonObject): void {
    const tier = asString(settings.service_tier);
    this.#tier = tier === 'fast' ? 'priority' : tier === 'default' ? undefined : tier;
    this.#model = asString(settings.model) ?? this.#model;
  }

  #noteAutoReview(line: number): void {
    if ((this.rollout.header.version ?? 0) < SINCE.reviewerCopies)
      this.flag('codex_auto_review', line);
  }

  #readItem(record: JsonObject, item: JsonObject, line: number): void {
    const type = asString(item.type) ?? '';
    if (type.endsWith('_output')) {
      const output = asString(item.output) ?? asString(asObject(item.output).content) ?? '';
      this.#turns.current.toolResult(ABORTED_TOOL.test(output));
      if (this.#spawnCalls.has(item.call_id)) addSpawnResult(output, line, this.rollout.mentions);
    } else if (item.role === 'assistant' || type === 'reasoning' || type.endsWith('_call')) {
      if (asString(item.name)?.includes('spawn_agent')) this.#spawnCalls.add(item.call_id);
      const response = asObject(record.metadata).sampled_through_sequence;
      this.#turns.current.output(line, response, item.role === 'assistant');
    } else if (item.role === 'user') this.#turns.prompt(line);
    else if (item.role === 'developer' && announcesAutoReview(item)) this.#noteAutoReview(line);
  }

  #readUsageRecord(record: JsonObject, payload: JsonObject, line: number): void {
    const counts = readUsage(payload.usage);
    if (!counts) return this.flag('usage_unreadable', line);
    this.rollout.calls.push(this.#call(counts, record, line, payload.model, payload.response_id));
    this.#hasRecords = this.#turns.current.hasRecords = true;
    this.#total.expectEcho(counts);
    this.#turns.current.paid();
  }

  #readReviewerCopy(record: JsonObject, event: JsonObject, line: number): void {
    const counts = readUsage(event.token_usage);
    if (!counts) return this.flag('attempt_without_usage', line);
    const { model } = asObject(event.guardian);
    this.rollout.reviewerCalls.push(this.#call(counts, record, line, model, event.response_id));
  }

  #readCount(record: JsonObject, event: JsonObject, line: number): void {
    const count = this.#total.read(event.info);
    if (this.replaying || this.#importing) return;
    if (count.fault) this.flag(count.fault, line);
    const usedWebSocket =
      event.rate_limits === null &&
      (count.is === 'request' || count.is === 'echo' || count.is === 'first');
    if (
      usedWebSocket &&
      (this.#hasRecords || (this.rollout.header.version ?? 0) >= SINCE.prewarm)
    ) {
      this.flag('codex_prewarm', line);
    }
    const turn = this.#turns.current;
    if (count.is === 'request') this.#addCounted(count, record, line);
    else if (count.is === 'seen') {
      const isRepeatedLine =
        (asTime(record.timestamp) ?? 0) <= (this.rollout.calls.at(-1)?.time ?? 0);
      if (isRepeatedLine) turn.paid();
      else if (count.restarts) this.#addCounted(count, record, line);
    } else if (count.is === 'first' && this.#awaitsCount()) {
      this.rollout.doubtful = { call: this.#addCounted(count, record, line), total: count.total };
    } else if (count.is === 'overflow') turn.refused();
    else if (count.is !== 'echo' && count.is !== 'unusable') {
      turn.idleCount(line, count.is === 'estimate');
    }
  }

  /** There is model output with no usage yet, and this version states usage only in counts. */
  #awaitsCount(): boolean {
    const writesRecords = (this.rollout.header.version ?? 0) >= SINCE.usageRecords;
    return !writesRecords && this.#turns.current.unpaidOutputLine !== undefined;
  }

  #addCounted(count: { counts: Counts; total?: Counts }, record: JsonObject, line: number): Entry {
    // A migration writes 0 for cache writes that an older Codex never knew.
    const knowsWrites = (this.rollout.header.version ?? Infinity) >= SINCE.cacheWrites;
    const counts = knowsWrites ? count.counts : { ...count.counts, cache_write_input_tokens: null };
    const call = this.#call(counts, record, line);
    this.rollout.calls.push(call);
    if (count.total) this.rollout.totals.push(count.total);
    this.#turns.current.paid();
    return call;
  }

  #readCompaction(compaction: JsonObject, line: number): void {
    const responseId = asString(compaction.compaction_response_id);
    const locally = asString(compaction.message) !== undefined;
    const hasUsage =
      responseId === undefined
        ? locally
        : this.rollout.calls.findLast((call) => call.responseId === responseId);
    if (!hasUsage) this.flag('compaction_without_usage', line);
    else if (!locally) this.rollout.remoteCompactionLine ??= line;
    this.#turns.current.compacted(locally);
  }

  #call(counts: Counts, record: JsonObject, line: number, model?: unknown, id?: unknown): Entry {
    return {
      kind: 'call',
      counts,
      model: asString(model) ?? this.#model,
      provider: this.rollout.header.provider,
      responseId: asString(id),
      time: asTime(record.timestamp),
      tier: this.#tier,
      file: this.rollout.file,
      line,
    };
  }
}
