import type { Review, Rollout } from './facts.js';
import { codexGaps, type CodexCode } from './gaps.js';
import { SINCE } from './header.js';
import { Turn } from './turn.js';

/** Opens and closes a rollout's own turns, and judges each one as it ends. */
export class Turns {
  current = new Turn();
  readonly #rollout: Rollout;
  readonly #version: number;
  #hasTurnEvents: boolean;
  #review: Review | undefined;
  /** Without turn events: the line of the prompt, and whether a request followed it. */
  #promptLine: number | undefined;
  #requested = false;

  constructor(rollout: Rollout) {
    this.#rollout = rollout;
    this.#version = rollout.header.version ?? 0;
    this.#hasTurnEvents = this.#version >= SINCE.turnEvents;
  }

  start(turnId: string | undefined, line: number): void {
    // A review's root logs the start of its child's turn as well.
    if (this.#review) this.#review.turnId = turnId;
    else this.#endUnclosed(line);
    this.#hasTurnEvents = true;
    this.#rollout.turns++;
    this.#rollout.outcome = 'unknown';
    this.current = new Turn(line);
  }

  complete(turnId: string | undefined, failed: boolean): void {
    this.#rollout.outcome = failed ? 'failed' : 'succeeded';
    if (this.#review && this.current.openedAt === undefined) this.#rollout.turns++;
    this.#close(turnId);
  }

  abort(turnId: string | undefined, line: number): void {
    this.#rollout.outcome = 'cancelled';
    if (this.current.endsOnAbortedTool && this.current.unpaidOutputLine === undefined) {
      return this.#close(turnId);
    }
    this.#flag('turn_aborted', line);
    this.#reset(turnId);
  }

  enterReview(review: Review): void {
    this.#review = review;
    this.#rollout.reviews.push(review);
  }

  /** Where there are no turn events, a prompt that follows a request starts the next turn. */
  prompt(line: number): void {
    if (this.#hasTurnEvents) return;
    if (this.#requested || this.current.hasOutput) this.#endUnclosed(line);
    this.#promptLine ??= line;
  }

  request(): void {
    this.#requested = true;
  }

  /** Ends whatever turn is under way at this line, though no event closed it. */
  #endUnclosed(line: number): void {
    const turn = this.current;
    const didWork = turn.hasOutput || turn.paidRequests > 0;
    if (this.#hasTurnEvents) {
      if (turn.openedAt !== undefined || didWork) {
        this.#flag('turn_unfinished', turn.openedAt ?? line);
      }
    } else if (didWork || this.#requested) {
      this.#rollout.turns++;
      this.#rollout.outcome = turn.endsOnAnswer ? 'succeeded' : 'unknown';
      if (turn.endsOnAnswer) return this.#close(undefined);
      this.#flag('turn_unfinished', this.#promptLine ?? line);
    }
    this.#reset(undefined);
  }

  /** At the end of the file, even a prompt alone is a turn that did not end. */
  end(line: number): void {
    this.#requested ||= this.#promptLine !== undefined;
    this.#endUnclosed(line);
  }

  #close(turnId: string | undefined): void {
    const turn = this.current;
    const { version = SINCE.countOpensResponse } = this.#rollout.header;
    const countsOpenResponses =
      version >= SINCE.countOpensResponse && version < SINCE.countEndsAttempt && !turn.hasRecords;
    const usageFollowsOutput = this.#hasTurnEvents || this.#version >= SINCE.outputBeforeCount;
    // A review's root ends with a message that no model wrote.
    const checksOutput = !this.#review && (usageFollowsOutput || turn.paidRequests === 0);
    const line =
      turn.lostAttemptLine(countsOpenResponses) ??
      (checksOutput ? turn.unpaidOutputLine : undefined);
    if (line !== undefined) this.#flag('attempt_without_usage', line);
    this.#reset(turnId);
  }

  #reset(closedTurnId: string | undefined): void {
    if (closedTurnId !== undefined) this.#rollout.closedTurns.push(closedTurnId);
    this.current = new Turn();
    this.#requested = false;
    this.#review = this.#promptLine = undefined;
  }

  #flag(code: CodexCode, line: number): void {
    this.#rollout.gaps.push(codexGaps.at(code, { file: this.#rollout.file, line }));
  }
}
