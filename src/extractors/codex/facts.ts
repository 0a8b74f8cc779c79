import type { Counts } from '../../accounting/counts.js';
import type { Entry, Outcome } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import type { Header } from './header.js';

/** A place that names another thread. */
export interface ThreadMention {
  threadId: string;
  line: number;
  /** A turn of that thread that is said to have completed. */
  completedTurn?: string;
}

/** The start of a review, which a child thread carries out. */
export interface Review {
  line: number;
  time: number | undefined;
  /** The child's turn, where the root logs its start. */
  turnId?: string;
}

/** One thread's file, or its part of a joined file, without the history that it replays. */
export interface Rollout extends Place {
  header: Header;
  /** How many lines it has. */
  size: number;
  calls: Entry[];
  /** The parent's copies of the automatic reviewer's responses. */
  reviewerCalls: Entry[];
  gaps: Gap[];
  turns: number;
  closedTurns: string[];
  mentions: ThreadMention[];
  reviews: Review[];
  /** The running total after each call that was taken from a count. */
  totals: Counts[];
  /** The first call, if it may be only a repeat of the last one in the thread that this forks. */
  doubtful?: { call: Entry; total: Counts };
  /** The ordinal after that of its last line. */
  endOrdinal?: number;
  remoteCompactionLine?: number;
  peakInput: number;
  outcome: Outcome;
  /** Why its last turn failed, in our own words. */
  failure?: string;
}

/** The output of one `codex exec --json`. */
export interface Stream extends Place {
  /** Made from its content, unless `isNamed`. */
  threadId: string;
  isNamed: boolean;
  /** One for each record, to tell a copy from another invocation of the same thread. */
  marks: (string | number)[];
  /** Why its turn failed, in our own words. */
  failure?: string;
  /** The thread's running total at the last completed turn. */
  total?: { counts: Counts; line: number };
  /** Only a stream from before 0.45 has a count for each request. */
  calls?: Entry[];
  /** Losses that hold even if the rollout is here too. */
  gaps: Gap[];
  gapsIfAlone: Gap[];
  mentions: ThreadMention[];
  outcome: Outcome;
}

export interface CodexFacts {
  rollouts: Rollout[];
  streams: Stream[];
}
