import type { Gap } from '../../accounting/gaps.js';
import { claudeGaps } from './gaps.js';

interface Attempt {
  id: string | undefined;
  line: number;
  answered: boolean;
  /** The first thing after it that could explain why it has no answer. */
  followedBy?: 'error' | 'request' | 'interrupt';
}

/** Checks that each `api-request` of one thread has an answer or an explanation. */
export class Attempts {
  readonly #byId = new Map<string | undefined, Attempt>();
  #last: Attempt | undefined;

  get any(): boolean {
    return this.#last !== undefined;
  }

  begin(id: string | undefined, line: number): void {
    this.see('request');
    this.#byId.set(id, (this.#last = { id, line, answered: false }));
  }

  see(event: NonNullable<Attempt['followedBy']>): void {
    if (this.#last) this.#last.followedBy ??= event;
  }

  /** False if no request has this id. */
  answer(id: string): boolean {
    const attempt = this.#byId.get(id);
    if (attempt) attempt.answered = true;
    return attempt !== undefined;
  }

  ids(): string[] {
    return [...this.#byId.keys()].map((id) => id ?? '');
  }

  /** An error record is judged where it stands, by its status. */
  unanswered(file: string): Gap[] {
    const gaps: Gap[] = [];
    for (const { answered, followedBy, line } of this.#byId.values()) {
      if (answered || followedBy === 'error') continue;
      const lost = followedBy === 'request' ? 'attempt_lost' : 'interrupted';
      gaps.push(claudeGaps.at(followedBy ? lost : 'request_unfinished', { file, line }));
    }
    return gaps;
  }
}
