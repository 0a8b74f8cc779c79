/** Checks that each turn of a rollout ended, and that every attempt in it has its usage. */
import type { CodexCode } from './gaps.js';
import { SINCE } from './records.js';
import type { Rollout } from './scan-rollout.js';

/** A place in a file. Its time is that of the nearest line before it whose time was read. */
export interface Moment {
  line: number;
  time: number | undefined;
}

/** The start of a review, which a child thread carries out. */
export interface Review extends Moment {
  /** The child's turn, where the root logs its start. */
  turnId?: string;
}

/**
 * A `token_count` that left the running total as it was. Unless something explains it, such as a
 * compaction, it marks an attempt that ended without usage.
 */
interface IdleCount extends Moment {
  /** How many requests of the turn had their usage by then. */
  requestsBefore: number;
  isEstimate: boolean;
  opensCompaction: boolean;
}

/** Model output for which no usage has come yet. */
interface UncountedOutput extends Moment {
  /** The same for all the output of one response, from 0.177. */
  response: number | undefined;
  hasResult: boolean;
}

export class Turn {
  /** How many requests had their usage stated. */
  requests = 0;
  hasRecords = false;
  hasOutput = false;
  endsOnAnswer = false;
  /** The user interrupted a tool, so no request was in flight. */
  endsOnAbortedTool = false;
  readonly #idleCounts: IdleCount[] = [];
  readonly #abandoned: Moment[] = [];
  #uncounted: UncountedOutput | undefined;
  #justCompacted = false;

  /** Whether `task_started` opened it. Versions before 0.100 have no such event. */
  constructor(readonly wasOpened = false) {}

  counted(): void {
    this.requests++;
    this.#uncounted = undefined;
    this.#justCompacted = false;
  }

  output({ line, time }: Moment, response: number | undefined, isAnswer: boolean): void {
    const earlier = this.#uncounted;
    if (earlier && (response === undefined ? earlier.hasResult : earlier.response !== response)) {
      this.#abandoned.push(earlier);
      this.#uncounted = undefined;
    }
    this.#uncounted ??= { line, time, response, hasResult: false };
    this.hasOutput = true;
    this.endsOnAnswer = isAnswer;
    this.endsOnAbortedTool = false;
  }

  toolResult(wasAborted: boolean): void {
    if (this.#uncounted) this.#uncounted.hasResult = true;
    this.endsOnAnswer = false;
    this.endsOnAbortedTool = wasAborted;
  }

  idleCount({ line, time }: Moment, isEstimate: boolean): void {
    const isExplained = isEstimate && this.#justCompacted;
    this.#justCompacted = false;
    if (isExplained) return;
    const requestsBefore = this.requests;
    this.#idleCounts.push({ line, time, requestsBefore, isEstimate, opensCompaction: false });
  }

  /** A request that overflows the context or meets a usage limit has an idle count, but no bill. */
  refused(): void {
    if (this.#idleCounts.at(-1)?.requestsBefore === this.requests) this.#idleCounts.pop();
  }

  /**
   * A compaction explains up to two idle counts: the estimate of the new context's size, just
   * before or after it, and for a local compaction the count with which its request opens.
   */
  compacted(isLocal: boolean): void {
    const last = this.#idleCounts.at(-1);
    if (last?.isEstimate && last.requestsBefore === this.requests) this.#idleCounts.pop();
    else this.#justCompacted = true;
    const opener = this.#idleCounts.at(-1);
    if (isLocal && opener?.requestsBefore === this.requests - 1) opener.opensCompaction = true;
  }

  /**
   * From 0.135, each idle count is an attempt that ended without usage. Up to 0.130 one is written
   * as each response opens, so only those are lost that no usage follows.
   */
  lostAttempts(countsOpenResponses: boolean): IdleCount[] {
    const idle = this.#idleCounts;
    if (!countsOpenResponses) return idle.filter((count) => !count.opensCompaction);
    if (idle.length <= this.requests) return [];
    return idle.filter(
      (count, at) => count.requestsBefore === (idle[at + 1]?.requestsBefore ?? this.requests),
    );
  }

  /**
   * A lost attempt often leaves both an idle count and output with no usage. So the two lists are
   * not added, and the longer one is taken.
   */
  attemptsWithoutUsage(countsOpenResponses: boolean, checksOutput: boolean): Moment[] {
    const idle = this.lostAttempts(countsOpenResponses);
    const output = checksOutput ? this.outputWithoutUsage : [];
    return output.length > idle.length ? output : idle;
  }

  get outputWithoutUsage(): Moment[] {
    return this.#uncounted ? [...this.#abandoned, this.#uncounted] : this.#abandoned;
  }
}

/** Opens and closes a rollout's own turns, and reports what each one lacks as it ends. */
export class Turns {
  current = new Turn();
  #hasTurnEvents: boolean;
  #review: Review | undefined;
  /** Without turn events: whether there was a prompt, and whether a request followed it. */
  #wasPrompted = false;
  #wasRequested = false;

  constructor(
    private readonly rollout: Rollout,
    private readonly report: (name: CodexCode, at: Moment) => void,
  ) {
    this.#hasTurnEvents = (rollout.header.version ?? 0) >= SINCE.turnEvents;
  }

  start(turnId: string | undefined, at: Moment): void {
    // The thread that asks for a review also logs the start of the reviewer's turn.
    if (this.#review) this.#review.turnId = turnId;
    else this.#endUnclosed(at);
    this.#hasTurnEvents = true;
    this.rollout.turns++;
    this.rollout.outcome = 'unknown';
    this.current = new Turn(true);
  }

  complete(turnId: string | undefined, hasFailed: boolean): void {
    this.rollout.outcome = hasFailed ? 'failed' : 'succeeded';
    if (this.#review && !this.current.wasOpened) this.rollout.turns++;
    this.#close(turnId);
  }

  abort(turnId: string | undefined, at: Moment): void {
    const { endsOnAbortedTool, outputWithoutUsage } = this.current;
    this.rollout.outcome = 'cancelled';
    if (endsOnAbortedTool && outputWithoutUsage.length === 0) return this.#close(turnId);
    this.#breakOff('turn_aborted', at);
    this.#reset(turnId);
  }

  enterReview(review: Review): void {
    this.#review = review;
    this.rollout.reviews.push(review);
  }

  /** Where there are no turn events, a prompt that follows a request starts the next turn. */
  prompt(at: Moment): void {
    if (this.#hasTurnEvents) return;
    if (this.#wasRequested || this.current.hasOutput) this.#endUnclosed(at);
    this.#wasPrompted = true;
  }

  request(): void {
    this.#wasRequested = true;
  }

  /** At the end of the file, even a prompt alone is a turn that did not end. */
  end(at: Moment): void {
    this.#wasRequested ||= this.#wasPrompted;
    this.#endUnclosed(at);
  }

  /** Ends whatever turn is under way, though no event closed it. */
  #endUnclosed(at: Moment): void {
    const turn = this.current;
    const didWork = turn.hasOutput || turn.requests > 0;
    if (this.#hasTurnEvents) {
      if (turn.wasOpened || didWork) this.#breakOff('turn_unfinished', at);
    } else if (didWork || this.#wasRequested) {
      this.rollout.turns++;
      this.rollout.outcome = turn.endsOnAnswer ? 'succeeded' : 'unknown';
      if (turn.endsOnAnswer) return this.#close(undefined);
      this.#breakOff('turn_unfinished', at);
    }
    this.#reset(undefined);
  }

  /**
   * Reports a turn that broke off. That gap already allows for the request in flight, so only
   * earlier lost attempts are reported beside it.
   */
  #breakOff(name: CodexCode, at: Moment): void {
    const lost = this.current.lostAttempts(this.#countsOpenResponses);
    if (lost.at(-1)?.requestsBefore === this.current.requests) lost.pop();
    for (const attempt of lost) this.report('attempt_without_usage', attempt);
    this.report(name, at);
  }

  #close(turnId: string | undefined): void {
    const turn = this.current;
    const usageFollowsOutput =
      this.#hasTurnEvents || (this.rollout.header.version ?? 0) >= SINCE.outputBeforeCount;
    // The thread that asked for a review ends its turn with a message that Codex wrote itself.
    const checksOutput = !this.#review && (usageFollowsOutput || turn.requests === 0);
    for (const attempt of turn.attemptsWithoutUsage(this.#countsOpenResponses, checksOutput)) {
      this.report('attempt_without_usage', attempt);
    }
    this.#reset(turnId);
  }

  get #countsOpenResponses(): boolean {
    const version = this.rollout.header.version ?? SINCE.countOpensResponse;
    if (this.current.hasRecords) return false;
    return version >= SINCE.countOpensResponse && version < SINCE.countEndsAttempt;
  }

  #reset(closedId: string | undefined): void {
    if (closedId !== undefined) this.rollout.closedTurns.push(closedId);
    this.current = new Turn();
    this.#wasPrompted = this.#wasRequested = false;
    this.#review = undefined;
  }
}
