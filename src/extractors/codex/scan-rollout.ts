/** Reads a rollout: the log that Codex keeps of one thread. */
import type { Counts } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry, type Outcome, type Purpose } from '../../accounting/evidence.js';
import type { Gap, Interval, Place } from '../../accounting/gaps.js';
import { fields, prefix, reread, text, word } from '../../input/fields.js';
import { isWebSearch } from '../../providers/openai.js';
import { codexGaps, failureOf, type CodexCode } from './gaps.js';
import { addMentions, countsOf, inheritsTotal, SINCE, tierOf, usage } from './records.js';
import type { Header, Line, Mention, Payload } from './records.js';
import { RunningTotal } from './running-total.js';
import { Turns, type Moment, type Review } from './turns.js';

/** One thread's file, or its part of a joined file, without the history that a fork replays. */
export class Rollout implements Place {
  lines = 0;
  turns = 0;
  closedTurns: string[] = [];
  reviews: Review[] = [];
  outcome: Outcome = 'unknown';
  calls: Entry[] = [];
  /** The parent's copies of the automatic reviewer's responses. */
  reviewerCalls: Entry[] = [];
  gaps: Gap[] = [];
  mentions: Mention[] = [];
  /** The running total after each call that was taken from a count. */
  totals: Counts[] = [];
  /**
   * The running total at a fork's first call, if that call may be only a repeat of the source's
   * last count. `link.ts` decides, by looking for this total in the source.
   */
  possiblyInheritedTotal?: Counts;
  /** The ordinal after that of its last line. */
  endOrdinal?: number;
  /** Blind spots that apply only if the `exec --json` output of some turn is absent. */
  gapsWithoutStreams: Gap[] = [];
  /** The most input that its running total showed. */
  peakInput = 0;
  /** Why its last turn failed, in our own words. */
  failure?: string;

  constructor(
    readonly header: Header,
    readonly file: string,
    readonly line: number,
  ) {}
}

/** The whole result of a tool that the user interrupted. Output that only quotes it is longer. */
const ABORTED_TOOL = /^[^]{0,60}aborted by user[^]{0,60}$/;
const SPAWN_RESULT = /^\s*\{\s*"agent_id"\s*:\s*"([\w-]+)"/;
const AUTOMATIC_REVIEWERS = new Set<unknown>(['auto_review', 'guardian_subagent']);
/** Versions up to 0.142 name the reviewer only in a developer message. */
const REVIEWER_NOTICE = /`approvals_reviewer` is `(?:auto_review|guardian_subagent)`/;
/** The commonest events and items. Any other kind, even a new one, is searched for thread ids. */
const NAMES_NO_THREAD = new Set<unknown>([
  'CommandExecution',
  'Reasoning',
  'AgentMessage',
  'UserMessage',
  'FileChange',
  'agent_message',
  'agent_reasoning',
  'user_message',
  'exec_command_end',
  'patch_apply_end',
]);
/** The app can import another agent's session. Its turns are text, for which no request was made. */
const IMPORTED_TURN = 'external-import-turn-';
/** A UUIDv7 begins with the time of its making. */
const TIME_IN_ID = 13;
const PURPOSE_OF_HELPER = new Map<unknown, Purpose>([
  ['review', 'review'],
  ['guardian', 'review'],
  ['compact', 'compaction'],
]);

const messageParts = fields([{ text }]);
const compaction = fields({ message: prefix(1), compaction_response_id: text });
const reviewerCopy = fields({ token_usage: usage, guardian: { model: word } });

export class RolloutReader {
  /** A fork with no `history_base` begins with a copy of its source's lines, which are not its own. */
  isReplaying: boolean;
  /** The line that is being read. */
  line: number;
  /** The latest time that was read. Times are read only where a request may start or end. */
  time: number | undefined;
  readonly #rollout: Rollout;
  readonly #total: RunningTotal;
  readonly #turns: Turns;
  readonly #thread: string;
  readonly #purpose: Purpose;
  /** The first line of each gap that the rollout has only once, however often it shows. */
  readonly #flagged = new Map<CodexCode, number>();
  readonly #spawnCalls = new Set<string | undefined>();
  #lastTime: number | undefined;
  #model: string | undefined;
  #tier: string | undefined;
  /** What the response under way has asked for so far. */
  #tools: string[] | undefined;
  #webSearches = 0;
  #hasRecords = false;
  #isImporting = false;
  #hasImports = false;
  #usedTools = false;
  #headers = 0;

  constructor(
    readonly header: Header,
    { file, line }: Place,
  ) {
    const { role, parentId, subagent } = header;
    const isHelper = role === 'review' || role === 'helper';
    this.isReplaying = header.forkedFrom !== undefined && header.branchesAt === undefined;
    this.line = line;
    this.time = header.startedAt;
    this.#thread = role === 'root' && parentId === undefined ? MAIN_THREAD : header.id;
    this.#purpose = isHelper ? (PURPOSE_OF_HELPER.get(subagent) ?? 'other') : 'conversation';
    this.#rollout = new Rollout(header, file, line);
    this.#total = new RunningTotal(inheritsTotal(header));
    this.#turns = new Turns(this.#rollout, (name, at) => this.#reportLoss(name, at));
  }

  read(record: Line, line: number): void {
    const { type, ordinal, payload } = record;
    const rollout = this.#rollout;
    this.line = line;
    const expected = rollout.endOrdinal ?? ordinal;
    if (ordinal !== undefined && ordinal !== expected) this.flag('lines_missing');
    rollout.endOrdinal = ordinal === undefined ? undefined : ordinal + 1;
    rollout.lines++;

    if (type === 'event_msg') this.#readEvent(record, payload);
    else if (type === 'turn_context') this.#readContext(record, payload);
    else if (this.isReplaying || this.#isImporting) return;
    else if (type === 'response_item') this.#readItem(record, payload);
    else if (type === 'token_usage_record') this.#readUsageRecord(record, payload);
    else if (type === 'compacted') this.#readCompaction(record, payload);
    else if (type === 'session_meta') this.#headers++;
  }

  finish(): Rollout {
    const rollout = this.#rollout;
    this.#turns.end(this);
    rollout.peakInput = this.#total.peakInput;
    const isOnlyImported = this.#hasImports && rollout.turns === 0;
    if (!isOnlyImported) this.#flagByHeader();
    for (const [name, line] of this.#flagged) {
      rollout.gaps.push(codexGaps.at(name, { file: rollout.file, line }, this.#extentOf(name)));
    }
    return rollout;
  }

  flag(name: CodexCode, line = this.line): void {
    if (!this.#flagged.has(name)) this.#flagged.set(name, line);
  }

  #flagByHeader(): void {
    const { version, provider, role, source } = this.header;
    const { line, turns } = this.#rollout;
    if (provider === 'openai' && this.#isSince(SINCE.prewarm)) this.flag('codex_prewarm', line);
    if (version === undefined) return this.flag('header_missing', line);
    if (turns === 0 && !this.#flagged.has('rollout_without_usage')) this.flag('no_own_turn', line);
    const makesTitles =
      source === 'cli' ? this.#isSince(SINCE.titlesInTerminal) : source !== 'exec';
    if (version < SINCE.cutResponsesShow) this.flag('codex_old_version', line);
    else if (role === 'root' && makesTitles) this.flag('codex_title', line);
  }

  /** A file with usage records was resumed by 0.153 or later, whichever version created it. */
  #isSince(release: number): boolean {
    return this.#hasRecords || (this.header.version ?? Infinity) >= release;
  }

  /** Where a gap of the whole thread lies, and how large it is. */
  #extentOf(name: CodexCode): Partial<Gap> {
    const { calls, turns } = this.#rollout;
    const { startedAt, source, subagent, isMissing } = this.header;
    const interval = between(startedAt, this.#lastTime);
    // Without its header, a fork's replay of its source looks like work of its own.
    if (name === 'header_missing' && isMissing) return { doubts: 'everything' };
    // The reviewer judges only the use of tools.
    if (name === 'codex_auto_review')
      return this.#usedTools ? { interval } : { interval, hides: 'nothing' };
    if (name === 'codex_title') return { interval, thread: this.#thread, purpose: 'title' };
    if (name !== 'codex_prewarm') return {};
    // Each process warms up, and `codex exec` is a new process for each turn.
    const count = Math.max(1, source === 'exec' ? turns : this.#headers);
    const model = calls.every((call) => call.model === this.#model) ? this.#model : undefined;
    return { interval, model, thread: this.#thread, subagent, clues: { count } };
  }

  #reportLoss(name: CodexCode, { line, time }: Moment): void {
    const { file, calls, gaps } = this.#rollout;
    // A turn that never ends may have stopped before it named its model.
    const model = name === 'turn_unfinished' ? undefined : this.#model;
    const next = calls[calls.findLastIndex((call) => call.line <= line) + 1];
    const interval = between(time, next?.time ?? this.time);
    const scope = { model, thread: this.#thread, subagent: this.header.subagent, interval };
    gaps.push(codexGaps.at(name, { file, line }, scope));
  }

  #readTime(record: Line): number | undefined {
    const { time } = record.timestamp;
    this.time = time ?? this.time;
    if (time !== undefined && time > (this.#lastTime ?? 0)) this.#lastTime = time;
    return time;
  }

  #readEvent(record: Line, event: Payload): void {
    const { type } = event;
    if (type === 'token_count') this.#readCount(record, event);
    else if (type === 'task_started' || type === 'turn_started') this.#startTurn(record, event);
    else if (type === 'thread_settings_applied') {
      this.#tier = tierOf(event.thread_settings.service_tier);
      this.#model = event.thread_settings.model ?? this.#model;
    } else if (this.isReplaying) return;
    else if (this.#isImporting) this.#isImporting = type !== 'task_complete';
    else if (type === 'task_complete' || type === 'turn_complete') this.#endTurn(record, event);
    else if (type === 'raw_response_completed') this.#readReviewerCopy(record, event);
    else if (type === 'turn_aborted') {
      const before = { line: this.line, time: this.time };
      this.#readTime(record);
      this.#turns.abort(event.turn_id, before);
    } else {
      const item = type === 'item_completed' ? event.item : event;
      const kind = item.type;
      if (kind === 'EnteredReviewMode' || kind === 'entered_review_mode') {
        this.#turns.enterReview({ line: this.line, time: this.#readTime(record) });
      } else if (!NAMES_NO_THREAD.has(kind)) addMentions(item, this.line, this.#rollout.mentions);
    }
  }

  #startTurn(record: Line, event: Payload): void {
    const turnId = event.turn_id;
    this.#isImporting = turnId?.startsWith(IMPORTED_TURN) ?? false;
    this.#hasImports ||= this.#isImporting && !this.isReplaying;
    if (this.#isImporting) return;
    const isOwn = turnId && turnId.slice(0, TIME_IN_ID) >= this.header.id.slice(0, TIME_IN_ID);
    if (isOwn) this.isReplaying = false;
    if (this.isReplaying) return;
    this.#turns.start(turnId, this);
    this.#readTime(record);
    this.#forgetResponse();
    this.#rollout.failure = undefined;
    const isInTerminal = event.turn_attribution.turn_trigger === 'user';
    if (isInTerminal && this.header.source === 'exec') this.flag('codex_title');
  }

  #endTurn(record: Line, event: Payload): void {
    const { isSet: hasFailed, about: error } = event.error;
    if (hasFailed) this.#rollout.failure = failureOf(`${error.codex_error_info} ${error.message}`);
    if (error.codex_error_info === 'usage_limit_exceeded') this.#turns.current.refused();
    this.#readTime(record);
    this.#turns.complete(event.turn_id, hasFailed);
  }

  #readContext(record: Line, context: Payload): void {
    this.#model = context.model ?? this.#model;
    if (this.isReplaying || this.#isImporting) return;
    this.#readTime(record);
    this.#turns.request();
    const isReviewed =
      this.#mayHideReviewer() && AUTOMATIC_REVIEWERS.has(context.approvals_reviewer);
    if (isReviewed && context.approval_policy !== 'never') this.flag('codex_auto_review');
  }

  /** False also once that has been flagged, which spares the search of more messages. */
  #mayHideReviewer(): boolean {
    const isOld = (this.header.version ?? 0) < SINCE.reviewerCopies;
    return isOld && !this.#flagged.has('codex_auto_review');
  }

  #readItem(record: Line, item: Payload): void {
    const { type = '', role } = item;
    const isCall = type.endsWith('_call');
    if (isCall || role === 'assistant' || type === 'reasoning') {
      const response = record.metadata.sampled_through_sequence;
      this.#turns.current.output(this, response, role === 'assistant');
      if (isCall) this.#readToolCall(item, type);
    } else if (type.endsWith('_output')) this.#readToolResult(item);
    else if (role === 'user') this.#turns.prompt(this);
    else if (role === 'developer' && this.#mayHideReviewer()) {
      const parts = item.content.read(messageParts);
      if (parts.some((it) => REVIEWER_NOTICE.test(it.text ?? ''))) this.flag('codex_auto_review');
    }
  }

  #readToolCall(call: Payload, type: string): void {
    const { name = type.slice(0, -'_call'.length), namespace } = call;
    const tool = namespace?.startsWith('mcp__') ? `${namespace.replace(/__$/, '')}__${name}` : name;
    const searches = Number(isWebSearch(call));
    const { wasOpened, requests } = this.#turns.current;
    if (tool.endsWith('spawn_agent')) this.#spawnCalls.add(call.call_id);
    this.#usedTools = true;
    const countCameFirst = !this.#isSince(SINCE.outputBeforeCount) && !wasOpened && requests > 0;
    const counted = countCameFirst ? this.#rollout.calls.at(-1) : undefined;
    if (counted) {
      counted.tools = [...(counted.tools ?? []), tool];
      if (searches) counted.webSearches = (counted.webSearches ?? 0) + searches;
    } else {
      if (this.#tools) this.#tools.push(tool);
      else this.#tools = [tool];
      this.#webSearches += searches;
    }
  }

  #readToolResult(result: Payload): void {
    const { output } = result;
    const notice = output.notice ?? output.wrapped.content;
    this.#turns.current.toolResult(notice !== undefined && ABORTED_TOOL.test(notice));
    if (this.#spawnCalls.size === 0 || !this.#spawnCalls.delete(result.call_id)) return;
    const threadId = SPAWN_RESULT.exec(output.start ?? notice ?? '')?.[1];
    if (threadId !== undefined) this.#rollout.mentions.push({ threadId, line: this.line });
  }

  #readUsageRecord(record: Line, payload: Payload): void {
    const counts = countsOf(payload.usage);
    if (!counts) return this.flag('usage_unreadable');
    this.#addCall(counts, this.#readTime(record), payload.model, payload.response_id);
    this.#hasRecords = this.#turns.current.hasRecords = true;
    this.#total.expectEcho(counts);
  }

  #readReviewerCopy(record: Line, event: Payload): void {
    const { token_usage: stated, guardian } = reread(event, reviewerCopy);
    const counts = countsOf(stated);
    if (!counts) return this.flag('attempt_without_usage');
    this.#rollout.reviewerCalls.push({
      ...this.#callOf(counts, this.#readTime(record), guardian.model, event.response_id),
      thread: `${this.header.id}/guardian`,
      subagent: 'guardian',
      purpose: 'review',
      tools: undefined,
      webSearches: undefined,
    });
  }

  #readCount(record: Line, event: Payload): void {
    const count = this.#total.read(event.info);
    if (this.isReplaying || this.#isImporting) return;
    const time = this.#readTime(record);
    const turn = this.#turns.current;
    const { calls, line } = this.#rollout;
    if (count.fault) this.flag(count.fault);
    if (count.is === 'request') this.#addCounted(count, time);
    else if (count.is === 'seen') {
      // A count that is no later than the last call is a line that was appended twice. The output
      // before it is a repeat too, and must not be reported as lacking usage.
      if ((time ?? 0) <= (calls.at(-1)?.time ?? 0)) turn.counted();
      else if (count.restarts) this.#addCounted(count, time);
      return this.#forgetResponse();
    } else if (count.is === 'first' && this.#awaitsCount()) {
      if (calls.length === 0) this.#rollout.possiblyInheritedTotal = count.total;
      this.#addCounted(count, time);
    } else if (count.is === 'overflow') return turn.refused();
    else if (count.is !== 'echo') {
      if (count.is !== 'unusable') turn.idleCount(this, count.is === 'estimate');
      return this.#forgetResponse();
    }
    // Over HTTP the rate limits are an object, even if the provider states none.
    const usedWebSocket = event.rate_limits === 'null' && this.header.version !== undefined;
    if (usedWebSocket && this.#isSince(SINCE.prewarm)) this.flag('codex_prewarm', line);
  }

  /** There is model output with no usage yet, and this version states usage only in counts. */
  #awaitsCount(): boolean {
    const writesRecords = (this.header.version ?? 0) >= SINCE.usageRecords;
    return !writesRecords && this.#turns.current.outputWithoutUsage.length > 0;
  }

  #addCounted({ counts, total }: { counts: Counts; total?: Counts }, time?: number): void {
    // Upgrading an old rollout writes 0 for cache writes, which that version never counted.
    const knowsWrites = (this.header.version ?? Infinity) >= SINCE.cacheWrites;
    const isInvented = !knowsWrites && counts.cache_write_input_tokens !== null;
    this.#addCall(isInvented ? { ...counts, cache_write_input_tokens: null } : counts, time);
    if (total) this.#rollout.totals.push(total);
  }

  /** A compaction on the server has an empty message. Before 0.153 its usage was not logged. */
  #readCompaction(record: Line, payload: Payload): void {
    const { message, compaction_response_id: responseId } = reread(payload, compaction);
    const { file, calls, gaps, gapsWithoutStreams } = this.#rollout;
    const isLocal = message !== undefined;
    const turn = this.#turns.current;
    const lastOfTurn = isLocal && turn.requests > 0 ? calls.at(-1) : undefined;
    const call = responseId ? calls.findLast((it) => it.responseId === responseId) : lastOfTurn;
    if (call) call.purpose = 'compaction';
    turn.compacted(isLocal);
    if (isLocal && (call || !responseId)) return;
    const interval = between(this.time, this.#readTime(record));
    const { subagent } = this.header;
    const scope = { thread: this.#thread, subagent, purpose: 'compaction', interval } as const;
    const place = { file, line: this.line };
    if (call) gapsWithoutStreams.push(codexGaps.at('codex_remote_compaction', place, scope));
    else gaps.push(codexGaps.at('compaction_without_usage', place, scope));
  }

  #addCall(counts: Counts, time: number | undefined, model?: string, responseId?: string): void {
    this.#rollout.calls.push(this.#callOf(counts, time, model, responseId));
    this.#turns.current.counted();
    this.#forgetResponse();
  }

  #callOf(counts: Counts, time: number | undefined, model?: string, responseId?: string): Entry {
    return {
      kind: 'call',
      counts,
      model: model ?? this.#model,
      provider: this.header.provider,
      responseId,
      time,
      thread: this.#thread,
      subagent: this.header.subagent,
      purpose: this.#purpose,
      tools: this.#tools,
      tier: this.#tier,
      webSearches: this.#webSearches || undefined,
      file: this.#rollout.file,
      line: this.line,
    };
  }

  #forgetResponse(): void {
    this.#tools = undefined;
    this.#webSearches = 0;
  }
}

function between(a: number | undefined, b: number | undefined): Interval | undefined {
  if (a === undefined || b === undefined) return undefined;
  return { from: Math.min(a, b), until: Math.max(a, b) };
}
